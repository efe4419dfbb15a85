"""Patched against stock: `nox -s bench`. Each module prints rows of a Markdown table."""

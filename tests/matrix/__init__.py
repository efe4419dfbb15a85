"""Runs the doctor and the quick tests on many transformers releases: `nox -s matrix`."""

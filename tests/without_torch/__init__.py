"""Tests that need neither torch nor transformers, and so run on every Python."""

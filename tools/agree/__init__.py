"""Compares the releases with each other, on programs of the search."""

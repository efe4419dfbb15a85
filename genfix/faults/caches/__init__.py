"""Faults of caches."""

TITLE = "Caches"

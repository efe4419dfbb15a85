"""Faults of beam search."""

TITLE = "Beam search"

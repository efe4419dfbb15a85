"""Faults of assistant models and prompt lookup."""

TITLE = "Assisted decoding"

"""Faults of `TextStreamer` and its subclasses."""

TITLE = "Streamers"

"""Faults of `generate_batch` and its manager. The right answer for a prompt is what generate() gives it alone."""

TITLE = "Continuous batching"

"""Faults of logits processors."""

TITLE = "Logits processors"

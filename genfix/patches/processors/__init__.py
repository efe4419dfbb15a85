"""Patches to logits processors."""

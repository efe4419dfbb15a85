"""Patches to the beam search of transformers 4.50 and later."""

PLACEHOLDER_SCORE = -1e9  # what stock gives an empty slot, and adds to a beam that must not go on

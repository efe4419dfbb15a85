"""Faults of `stop_strings` in generate()."""

TITLE = "Stop strings"

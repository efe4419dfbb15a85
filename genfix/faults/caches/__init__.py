"""Faults in how generate() fills and reuses `past_key_values`."""

TITLE = "Caches"

"""Reads and changes `past_key_values`."""

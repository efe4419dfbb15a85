"""The names that a model's cache goes by, in arguments and in outputs."""

CACHE_KEYS = ("past_key_values", "cache")  # The second is its name from 5.24.

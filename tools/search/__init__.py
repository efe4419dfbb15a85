"""The search for harm: it draws programs, runs each stock and patched, and judges both beside an oracle."""

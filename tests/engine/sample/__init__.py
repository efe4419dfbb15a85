"""A subject with faults that are none, on targets of each kind."""

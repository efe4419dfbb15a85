"""Shows what the patches do on this install: the doctor, and what `genfix compare` runs."""

"""What `genfix compare` runs. The library itself imports none of it."""

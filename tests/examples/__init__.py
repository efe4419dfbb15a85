"""What the README and the docs tell users to run, run as it stands there."""

"""Runs the doctor and each patch's tests on many transformers releases: `nox -s matrix`."""

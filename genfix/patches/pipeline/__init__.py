"""Patches to how pipelines batch their inputs and split their outputs."""

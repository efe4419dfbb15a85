"""Patches to how generate() sets up, feeds and stops a model."""

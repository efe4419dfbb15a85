"""Faults in how generate() sets up, feeds and stops a model."""

TITLE = "Setting up and stopping"

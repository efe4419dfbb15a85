"""Faults in how generate() reads its config and prepares its inputs, and in its helper methods."""

TITLE = "Configs and inputs of generate()"

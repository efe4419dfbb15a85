"""Faults in how the pipelines take their options and inputs."""

TITLE = "Pipeline options and inputs"

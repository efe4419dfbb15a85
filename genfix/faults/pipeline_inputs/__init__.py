"""Faults in how pipelines take, pad and batch their inputs."""

TITLE = "Pipeline inputs and batches"

"""Faults in how pipelines batch their inputs and split their outputs."""

TITLE = "Pipeline batches and records"

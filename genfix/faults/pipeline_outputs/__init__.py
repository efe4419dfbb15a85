"""Faults in the records that pipelines return."""

TITLE = "Pipeline outputs"

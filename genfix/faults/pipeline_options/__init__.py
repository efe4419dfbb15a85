"""Faults in how pipelines read their options. "Image-text" includes any-to-any."""

TITLE = "Pipeline options"

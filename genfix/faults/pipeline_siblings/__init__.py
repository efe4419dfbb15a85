"""Faults of the text-to-text, image and text-to-audio pipelines. "Image-text" includes any-to-any."""

TITLE = "Text-to-text, image and audio pipelines"

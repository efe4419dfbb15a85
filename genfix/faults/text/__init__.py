"""Faults in the text that pipelines and streamers give."""

TITLE = "Text of pipelines and streamers"

"""Patches to the text that pipelines and streamers give."""

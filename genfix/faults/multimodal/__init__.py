"""Faults in how generate() treats pictures, videos and sounds."""

TITLE = "Pictures, video and sound"

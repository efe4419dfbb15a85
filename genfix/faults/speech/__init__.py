"""Faults of the speech recognition pipeline (`asr-`), and of Whisper's own `generate()` (`whisper-`)."""

TITLE = "Speech recognition"

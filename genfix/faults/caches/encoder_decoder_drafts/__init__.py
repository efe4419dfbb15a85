"""Prompt lookup and assistant models raise an `AttributeError` on every encoder-decoder, such as T5, BART or Whisper.
Patched, they give the text of plain decoding.

Symptom: `'EncoderDecoderCache' object has no attribute 'layers'`, with an assistant or prompt lookup.
"""

from genfix.faults.modules import CACHES
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Prompt lookup and assistant models work on an encoder-decoder.",
    Releases("5.14.0", "5.14.1"),
    (Target(CACHES, "EncoderDecoderCache.activate_past_recording", "prepare_for_drafts"),),
)

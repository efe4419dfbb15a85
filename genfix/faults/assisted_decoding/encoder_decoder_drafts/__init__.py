"""Prompt lookup and assistant models raise an `AttributeError` on every encoder-decoder, such as T5, BART or Whisper.
Patched, they give the text of plain decoding.

Symptom: `'EncoderDecoderCache' object has no attribute 'layers'`, with an assistant or prompt lookup.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES

PATCH = Patch(
    __name__,
    "Prompt lookup and assistant models work on an encoder-decoder.",
    Releases("5.14.0", "5.14.1"),
    (Target(CACHES, "EncoderDecoderCache.activate_past_recording", "activate_past_recording"),),
    effect="crashes",
    added_in="0.2.0",
    companions=("assisted-stop",),
    upstream=(47361,),
    keywords=("speculative decoding",),
    example=Example(
        'bart.generate("the sky is", assistant_model=small_bart)',
        release="5.14.0",
        stock="raises AttributeError: 'EncoderDecoderCache' object has no attribute 'layers'",
        right="is is is is is is",
    ),
)

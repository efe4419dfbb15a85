"""`prefill_chunk_size` silently loses a picture or a sound, or raises. From 5.23 that is left for sounds, for Mllama
and BLIP-2, and for tokens that attend both ways, as those of Gemma 3 and PaliGemma. Patched, such a prompt is read in
one pass, which takes the memory of a call without chunks.

Symptom: `prefill_chunk_size` loses the picture, or raises.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import loops_without_drafts

PATCH = Patch(
    __name__,
    "prefill_chunk_size does not lose a picture or a sound.",
    Releases("4.51.0"),
    loops_without_drafts("decode"),
    effect="outputs",
    added_in="0.2.1",
    companions=("picture-after-cache", "picture-history", "picture-positions", "picture-rows", "reused-cache"),
    keywords=(
        "chunked prefill, image, audio, VLM",
        "Image features and image tokens do not match",
        "Chunked prefill cannot split the raw multimodal inputs",
    ),
    example=Example(
        'generate("the sky is <sound> very", prefill_chunk_size=2)',
        release="4.57.6",
        stock="raises ValueError: The input provided to the model are wrong",
        right="is sky deep . yes",
    ),
)

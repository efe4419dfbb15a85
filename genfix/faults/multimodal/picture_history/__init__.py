"""A processor that is given the whole chat returns the earlier pictures, videos and sounds too. Beside the first turn's
cache, the model then raises, or Idefics 3 and SmolVLM silently show the first picture in the place of the second.
Patched, those that are cached are left out, and the model writes what it does without the cache.

They are not encoded again. The exceptions are from 5.18, where generate() encodes before its loop: a call with an
assistant, which needs them all, and a layout that does not show which pictures are cached. Before 5.18, the whole
prompt is read again for such a layout. Pictures that do not match their placeholders still raise.

Symptom: A second turn raises because image features and image tokens do not match.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION, all_loops

PATCH = Patch(
    __name__,
    "A second turn may pass the pictures of the whole chat, the cached ones too.",
    Releases("5.0.0"),
    (
        *all_loops("decode"),
        Target(GENERATION, "GenerationMixin.generate", "generate", releases=Releases("5.18.0")),
        Target(
            GENERATION,
            "GenerationMixin._maybe_prepare_encoder_kwargs_for_generation",
            "encode_media",
            uses=("generation_config",),
            releases=Releases("5.18.0"),
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("picture-after-cache", "picture-positions", "picture-rows", "recurrent-turn", "reused-cache"),
    keywords=(
        "multi-turn conversation, pixel_values, past_key_values, VLM, multimodal",
        "Image features and image tokens do not match",
        "Audio features and audio tokens do not match",
    ),
    example=Example(
        'generate("the <picture> sky is <picture> very", past_key_values=cache_of("the <picture> sky"))',
        release="5.27.1",
        stock="raises ValueError: Image features and image tokens do not match",
        right="one deep blue blue blue",
    ),
)

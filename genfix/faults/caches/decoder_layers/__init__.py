"""The cache of an encoder-decoder gets as many layers as the encoder has, so a deeper decoder raises: T5 and its kin,
and on 4.56 also BART and Blenderbot. Patched, it gets those of the decoder.

Symptom: An encoder-decoder with more decoder layers than encoder layers raises `list index out of range`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "An encoder-decoder's cache has a layer for each of the decoder's.",
    Releases("4.56.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._prepare_cache_for_generation",
            "prepare_cache",
            uses=("generation_config", "model_kwargs"),
        ),
    ),
    effect="crashes",
    added_in="0.2.1",
    upstream=(40277, 40772),
    example=Example(
        "t5.generate(prompt)  # One encoder layer and two decoder layers. Is it the text with no cache?",
        release="4.57.6",
        stock="raises IndexError: list index out of range",
        right=True,
    ),
)

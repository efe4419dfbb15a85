"""Qwen2-Audio refuses the cache that it has returned, and raises on drafts, because it is given its sounds again in
every pass. Patched, a second turn and drafts work.

Symptom: Qwen2-Audio raises on a second turn, or with drafts.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION, all_loops

PATCH = Patch(
    __name__,
    "Qwen2-Audio takes its own cache for a second turn, and takes drafts.",
    Releases("4.49.0", "4.54.0"),
    (
        *all_loops("decode"),
        Target(GENERATION, "GenerationMixin._validate_model_kwargs", "validate_model_kwargs"),
    ),
    not_covered=Gap(
        Releases("4.45.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="crashes",
    added_in="0.2.1",
    companions=("assisted-stop", "picture-after-cache", "picture-rows", "placeholder-drafts", "reused-cache"),
    keywords=("does not support an instance of `Cache` as `past_key_values`",),
    example=Example(
        'qwen2_audio.generate("<sound> the sky is very", past_key_values=cache_of("<sound> the sky"))',
        release="4.52.4",
        stock="raises ValueError: Qwen2AudioForConditionalGeneration does not support an instance of",
        right="sky sky sky sky is",
    ),
)

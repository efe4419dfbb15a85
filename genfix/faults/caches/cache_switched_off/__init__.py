"""A cache that is passed to `generate()` while `use_cache` is false gets the whole text again at each step, so the text
is silently wrong or the call raises. Many fine-tuned checkpoints have `use_cache=False`, left from training. Patched,
the cache that was passed is used.

Symptom: A cache gives wrong text on a checkpoint that has `use_cache=False`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A cache that is passed is used, also where use_cache is false.",
    Releases("4.49.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._prepare_cache_for_generation",
            "prepare_cache",
            uses=("generation_config", "model_kwargs"),
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    keywords=("gradient checkpointing",),
    example=Example(
        "generate(prompt, past_key_values=DynamicCache(), use_cache=False)  # Is it the text with no cache?",
        release="4.57.6",
        stock=False,
        right=True,
    ),
)

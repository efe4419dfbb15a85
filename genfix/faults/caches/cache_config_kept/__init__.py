"""A call with a quantized cache takes `backend` out of the `cache_config` that you passed, and puts the model's config
in. The next call with that dict silently uses quanto, and another model gets the first one's layers. Patched, the dict
stays as it was.

Symptom: The second call with one `cache_config` uses another backend.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A quantized cache leaves the caller's cache_config as it was.",
    Releases("4.56.0", "5.19.0"),
    (
        Target(
            GENERATION, "GenerationMixin._prepare_cache_for_generation", "prepare_cache", uses=("generation_config",)
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    example=Example(
        'generate(prompt, cache_implementation="quantized", cache_config=settings)\nlist(settings)',
        release="4.57.6",
        stock=["config"],
        right=["backend"],
    ),
)

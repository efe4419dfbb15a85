"""With `inputs_embeds` beside a cache that holds their start, `generate()` drops the rest of the prompt and raises.
Patched, it reads the embeddings that the cache lacks.

Symptom: `inputs_embeds` beside a filled cache raise an error about a size of 0.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

_RELEASES = Releases("4.46.0", "4.49.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "A prompt of inputs_embeds goes on from a cache of its start.",
    _RELEASES,
    (
        Target(
            GENERATION,
            "GenerationMixin.prepare_inputs_for_generation",
            "prepare_inputs",
            uses=("inputs_embeds", "cache_position"),
            releases=_RELEASES,
        ),
    ),
    effect="crashes",
    added_in="0.2.1",
    not_covered=Gap(
        Releases("4.40.0", "4.46.0"), "Before 4.46, each model prepares its inputs in a method of its own."
    ),
    upstream=(34678,),
    example=Example(
        "# As with no cache?\n"
        'generate(inputs_embeds=embeds_of("the sky is very"), past_key_values=cache_of("the sky"))',
        release="4.46.3",
        stock="raises RuntimeError: The size of tensor a (0) must match the size of tensor b (5) at",
        right=True,
    ),
)

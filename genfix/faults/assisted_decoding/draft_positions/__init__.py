"""On 4.40, Llama, Gemma and their kin go on from the end of a draft even if it was rejected, so an assistant or prompt
lookup changes the greedy text. Patched, they go on from the last accepted token.

Symptom: On 4.40, an assistant model changes the greedy text.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

_RELEASES = Releases("4.40.0", "4.41.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "After a rejected draft, the model goes on from the right position.",
    _RELEASES,
    (
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding", releases=_RELEASES),
        Target(
            GENERATION, "GenerationMixin._update_model_kwargs_for_generation", "update_model_kwargs", releases=_RELEASES
        ),
    ),
    not_covered=Gap(
        Releases("5.15.0", "5.16.0"),
        "On 5.15, an assistant's cache keeps a rejected draft, and the call can raise. Use prompt lookup.",
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(30413,),
    example=Example(
        "generate(prompt, assistant_model=other)  # Is it the greedy text?",
        release="4.40.2",
        stock=False,
        right=True,
    ),
)

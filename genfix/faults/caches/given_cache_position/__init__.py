"""`generate()` raises if it is given a `cache_position` of several tokens, as code does that passes only the new tokens
beside a cache. Patched, it goes on from those positions.

Symptom: `cache_position` raises `Boolean value of Tensor with more than one value is ambiguous`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

_RELEASES = Releases("4.52.0", "4.55.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "generate() takes a cache_position of several tokens.",
    _RELEASES,
    (
        Target(
            GENERATION,
            "GenerationMixin._get_initial_cache_position",
            "get_initial_cache_position",
            uses=("model_kwargs",),
            releases=_RELEASES,
        ),
    ),
    effect="crashes",
    added_in="0.2.1",
    upstream=(37986, 39300),
    example=Example(
        'generate("one two", cache_position=torch.arange(2))',
        release="4.52.4",
        stock="raises RuntimeError: Boolean value of Tensor with more than one value is ambiguous",
        right="three four",
    ),
)

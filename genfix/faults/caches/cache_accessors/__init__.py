"""Much model code on the Hub calls `get_max_length`, `seen_tokens` and `get_usable_length` on its cache. 4.49 removed
the first and 4.54 the others, so it raises an `AttributeError`. Patched, they are back, with their old meanings.

Such code masks a sliding window itself and expects every past token in the cache. So a `DynamicCache` that it asks for
`get_usable_length` keeps them all from then on. One that has dropped tokens already raises a `ValueError`. Code that
takes an empty cache for a later step still fails on a prompt of `inputs_embeds`.

5.0 also dropped the tuple form of the cache that such code converts to, so the patch does not apply there.

Symptom: `'DynamicCache' object has no attribute 'get_max_length'`, `'seen_tokens'` or `'get_usable_length'`.
"""

from genfix.faults.modules import CACHES
from genfix.faults.record import Patch, Releases, Target

_FROM_4_49, _FROM_4_54 = Releases("4.49.0", "5.0.0"), Releases("4.54.0", "5.0.0")

PATCH = Patch(
    __name__,
    "Model code written for 4.40 finds the cache's get_max_length, seen_tokens and get_usable_length.",
    _FROM_4_49,
    (
        Target(
            CACHES,
            "Cache.get_max_length",
            "get_max_length",
            adds=True,
            beside=("get_max_cache_shape",),
            releases=_FROM_4_49,
        ),
        Target(CACHES, "Cache.seen_tokens", "SEEN_TOKENS", adds=True, releases=_FROM_4_54),
        Target(CACHES, "Cache.get_usable_length", "get_usable_length", adds=True, releases=_FROM_4_54),
    ),
)

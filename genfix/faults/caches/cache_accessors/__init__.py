"""Much model code on the Hub calls `get_max_length`, `seen_tokens` and `get_usable_length` on its cache. 4.49 removed
the first and 4.54 the others, so it raises an `AttributeError`. Patched, they are back, with their old meanings.

Such code masks a sliding window itself and expects every past token in the cache. So a `DynamicCache` that it asks for
`get_usable_length` at the window, from a model or for a named layer, keeps them all from then on. A cache on
which an accessor cannot work, such as one that has dropped tokens already, lacks it as on stock, and the error says
why. Code that takes an empty cache for a later step still fails on a prompt of `inputs_embeds`.

Code that asks with `hasattr` whether an accessor is there now takes its other branch. That is the one way in which a
patch of the group `crashes` can change a call that stock completes.

5.0 also dropped the tuple form of the cache that such code converts to, so the patch does not apply there.

Symptom: `'DynamicCache' object has no attribute 'get_max_length'`, `'seen_tokens'` or `'get_usable_length'`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES

_FROM_4_49, _FROM_4_54 = Releases("4.49.0", "5.0.0"), Releases("4.54.0", "5.0.0")

PATCH = Patch(
    __name__,
    "Model code written for 4.40 finds the cache's get_max_length, seen_tokens and get_usable_length.",
    _FROM_4_49,
    (
        Target(
            CACHES,
            "Cache.get_max_length",
            "GET_MAX_LENGTH",
            adds=True,
            beside=("get_max_cache_shape",),
            releases=_FROM_4_49,
        ),
        Target(CACHES, "Cache.seen_tokens", "SEEN_TOKENS", adds=True, releases=_FROM_4_54),
        Target(CACHES, "Cache.get_usable_length", "GET_USABLE_LENGTH", adds=True, releases=_FROM_4_54),
    ),
    effect="crashes",
    added_in="0.2.0",
    upstream=(36071,),
    keywords=(
        "past_key_values, trust_remote_code, Phi-3, DeepSeek",
        "'DynamicCache' object has no attribute 'seen_tokens'",
        "'DynamicCache' object has no attribute 'get_usable_length'",
    ),
    example=Example(
        "DynamicCache().get_max_length()",
        release="4.57.6",
        stock="raises AttributeError: 'DynamicCache' object has no attribute 'get_max_length'",
        right=None,
    ),
)

"""`StaticCache`, `SlidingWindowCache` and `HybridCache` raise on the positional arguments that they take up to 4.53.
Patched, they take them in that order: the config, `max_batch_size`, `max_cache_len`, `device`, `dtype` and
`layer_device_map`. A lone number after the config still raises, because from 4.56 it means the length.

Symptom: `Cache.__init__() got multiple values for argument 'layer_classes'`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES

_RELEASES = Releases("4.54.0", "4.56.0")  # 5.x has only `StaticCache`.

PATCH = Patch(
    __name__,
    "The caches of fixed size take positional arguments.",
    _RELEASES,
    (
        Target(CACHES, "StaticCache.__init__", "init_cache"),
        Target(CACHES, "SlidingWindowCache.__init__", "init_cache", releases=_RELEASES),
        Target(CACHES, "HybridCache.__init__", "init_hybrid_cache", releases=_RELEASES),
    ),
    effect="crashes",
    added_in="0.3.0",
    companions=("reused-cache", "sliding-window-cache"),
    example=Example(
        "StaticCache(config, max_batch_size=1, max_cache_len=8).get_max_cache_shape()",
        release="4.55.4",
        stock="raises TypeError: Cache.__init__() got multiple values for argument 'layer_classes'",
        right=8,
    ),
)

from typing import Any

import torch
import transformers

from genfix.toys.demonstration import NotInThisRelease, demonstrates


def _cache_of_three_tokens() -> Any:
    if not hasattr(transformers.DynamicCache, "from_legacy_cache"):
        raise NotInThisRelease("this release does not run model code written for 4.x")
    return transformers.DynamicCache.from_legacy_cache([(torch.zeros(1, 1, 3, 2),) * 2])


@demonstrates("get_max_length() of a cache that grows", None)
def limit() -> Any:
    return _cache_of_three_tokens().get_max_length()


@demonstrates("seen_tokens and get_usable_length(1) after three tokens", [3, 3])
def lengths() -> list[int]:
    cache = _cache_of_three_tokens()
    return [cache.seen_tokens, cache.get_usable_length(1)]

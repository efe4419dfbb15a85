"""Three accessors of `Cache` were removed within 4.x. They are added again, on top of those that replaced them.

The trigger is a call of one, which on stock raises an AttributeError.
"""

from typing import Any

from genfix.faults.hits import hit


def get_max_length(self: Any) -> int | None:
    from transformers import DynamicCache

    hit(__name__)
    if isinstance(self, DynamicCache):  # Its sliding layers give their window, which is no limit to the length.
        return None
    length: int | None = self.get_max_cache_shape()
    return None if length == -1 else length


def get_usable_length(self: Any, new_seq_length: int, layer_idx: int = 0) -> Any:
    """How much of the past fits beside the new tokens."""
    hit(__name__)
    _keep_the_whole_past(self, layer_idx)
    past, limit = self.get_seq_length(layer_idx), self.get_max_length()
    return past if limit is None else min(past, limit - new_seq_length)


class _SeenTokens:
    """Not a property: a cache of someone's own may keep a count under this name."""

    def __get__(self, cache: Any, owner: type | None = None) -> Any:
        if cache is None:
            return self
        hit(__name__)
        return cache._seen_tokens if hasattr(cache, "_seen_tokens") else cache.get_seq_length()


SEEN_TOKENS = _SeenTokens()


def _keep_the_whole_past(cache: Any, layer_idx: int) -> None:
    from transformers import cache_utils

    sliding = getattr(cache_utils, "DynamicSlidingWindowLayer", None)
    layers = getattr(cache, "layers", [])
    if layer_idx >= len(layers) or not any(type(layer) is sliding for layer in layers):
        return
    if any(type(layer) is sliding and layer.get_seq_length() >= layer.sliding_window for layer in layers):
        raise ValueError(
            "this model's code expects every past token in the cache, but the cache has dropped those before its "
            "sliding window; make it as DynamicCache(), without a config"
        )
    for position, layer in enumerate(layers):
        if type(layer) is sliding:
            layers[position] = cache_utils.DynamicLayer()
            if layer.get_seq_length():
                layers[position].update(layer.keys, layer.values)

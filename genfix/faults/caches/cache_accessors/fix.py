"""Three accessors of `Cache` were removed within 4.x. They are added again, on top of those that replaced them.

The trigger is a call of one, which on stock raises an AttributeError.
"""

from collections.abc import Callable
from types import MethodType
from typing import Any

from genfix.faults.caches.windows import without_window
from genfix.faults.hits import hit


class _Missing(AttributeError, ValueError):
    """`hasattr` is false for it. COMPATIBILITY: callers of 0.2.0 catch a ValueError."""


class _Accessor:
    """It is missing, as on stock, from a cache on which it could only raise.

    It is no property, because a cache of someone's own may keep a value under the same name.
    """

    def __init__(self, function: Callable[..., Any], check: Callable[[Any], Any] | None = None) -> None:
        """Without `check`, the attribute is the function's value. With it, the attribute is a method."""
        self._function = function
        self._check = check

    def __get__(self, cache: Any, owner: type | None = None) -> Any:
        if cache is None:
            return self._function if self._check else self
        try:
            value = (self._check or self._function)(cache)
        except Exception as error:
            name = self._function.__name__.lstrip("_")
            raise _Missing(f"{type(cache).__name__!r} object has no attribute {name!r}: {error}") from error
        hit(__name__)
        return MethodType(self._function, cache) if self._check else value


def get_max_length(self: Any) -> int | None:
    from transformers import DynamicCache

    if isinstance(self, DynamicCache):  # Its sliding layers give their window, which is no limit to the length.
        return None
    length: int | None = self.get_max_cache_shape()
    return None if length == -1 else length


def get_usable_length(self: Any, new_seq_length: int, layer_idx: int = 0) -> Any:
    """How much of the past fits beside the new tokens."""
    past, limit = self.get_seq_length(layer_idx), self.get_max_length()
    sliding = _sliding_layers(self)
    if any(past + new_seq_length >= layer.sliding_window for layer in sliding.values()):
        _check_the_past(self)
        for index, layer in sliding.items():
            self.layers[index] = without_window(layer)
    return past if limit is None else min(past, limit - new_seq_length)


def _seen_tokens(self: Any) -> Any:
    return self._seen_tokens if hasattr(self, "_seen_tokens") else self.get_seq_length()


def _check_the_past(cache: Any) -> None:
    if any(layer.get_seq_length() >= layer.sliding_window for layer in _sliding_layers(cache).values()):
        raise ValueError(
            "code that calls it expects every past token in the cache, but the cache has dropped those before its "
            "sliding window; make it as DynamicCache(), without a config"
        )
    cache.get_seq_length()
    cache.get_max_length()


def _sliding_layers(cache: Any) -> dict[int, Any]:
    layers = enumerate(getattr(cache, "layers", ()))
    return {index: layer for index, layer in layers if type(layer).__name__ == "DynamicSlidingWindowLayer"}


GET_MAX_LENGTH = _Accessor(get_max_length, check=get_max_length)
GET_USABLE_LENGTH = _Accessor(get_usable_length, check=_check_the_past)
SEEN_TOKENS = _Accessor(_seen_tokens)

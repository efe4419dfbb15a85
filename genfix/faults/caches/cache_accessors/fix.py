"""`Cache.get_max_length`, `seen_tokens` and `get_usable_length` were removed within 4.x, but Hub models call them.

The patch adds them again, on top of the methods that replaced them.
"""

import inspect
import traceback
from collections.abc import Callable
from types import MethodType
from typing import Any

from genfix.support.cache.sliding_layers import to_full_layer
from genfix.support.hits import hit
from genfix.support.targets import GENERATION


class _Missing(AttributeError, ValueError):
    """An `AttributeError`, so that `hasattr` is false. COMPATIBILITY: callers of 0.2.0 catch a `ValueError`."""


class _Attribute:
    """An added attribute that stays missing, as in stock, on a cache where reading it raises.

    It is not a property, because a custom cache may store a value under the same name.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __get__(self, cache: Any, owner: type | None = None) -> Any:
        return self if cache is None else self._value_of(self._function, cache)

    def _value_of(self, read: Callable[[Any], Any], cache: Any) -> Any:
        try:
            value = read(cache)
        except Exception as error:
            name = self._function.__name__.lstrip("_")
            raise _Missing(f"{type(cache).__name__!r} object has no attribute {name!r}: {error}") from error
        hit(__name__)
        return value


class _Method(_Attribute):
    """An added method that stays missing on a cache for which `check` raises."""

    def __init__(self, function: Callable[..., Any], check: Callable[[Any], Any]) -> None:
        super().__init__(function)
        self._check = check

    def __get__(self, cache: Any, owner: type | None = None) -> Any:
        if cache is None:
            return self._function
        self._value_of(self._check, cache)
        return MethodType(self._function, cache)

    def __call__(self, cache: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A tracer that takes it from the class's `__dict__` calls it as a function."""
        return self.__get__(cache)(*args, **kwargs)


def get_max_length(self: Any) -> int | None:
    from transformers import DynamicCache

    if isinstance(self, DynamicCache):  # Its sliding layers report their window, which does not limit the length.
        return None
    length: int | None = self.get_max_cache_shape()
    return None if length == -1 else length


def get_usable_length(self: Any, new_seq_length: int, layer_idx: int | None = None) -> Any:
    """How many cached tokens fit beside the new ones.

    Model code applies a sliding window itself and expects every past token, so layers about to drop one stop sliding.
    Other code only asks about the cache, which then stays as it is.
    """
    past, limit = self.get_seq_length(layer_idx or 0), self.get_max_length()
    sliding = _sliding_layers(self)
    drops_a_token = any(past + new_seq_length >= layer.sliding_window for layer in sliding.values())
    if drops_a_token and (layer_idx is not None or _is_asked_by_a_model()):
        _check_the_past(self)
        for index, layer in sliding.items():
            self.layers[index] = to_full_layer(layer)
    return past if limit is None else min(past, limit - new_seq_length)


def _is_asked_by_a_model() -> bool:
    """A cache does not know its model, so only the stack shows this. generate() also calls the user's processors."""
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        if frame.f_code.co_name in ("forward", "prepare_inputs_for_generation"):
            return True
        if frame.f_globals.get("__name__") == GENERATION:
            break
    return False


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


GET_MAX_LENGTH = _Method(get_max_length, check=get_max_length)
GET_USABLE_LENGTH = _Method(get_usable_length, check=_check_the_past)
SEEN_TOKENS = _Attribute(_seen_tokens)

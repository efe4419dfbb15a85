"""Changes a cache's rows or length in place. 4.41 has no method for it, nor has an older static cache."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import is_dynamic


def repeat_rows(cache: Any, times: int) -> None:
    if hasattr(cache, "batch_repeat_interleave") and cache.get_seq_length():  # It skips a layer that has no token.
        cache.batch_repeat_interleave(times)
    else:
        _change_each_layer(cache, lambda states: states.repeat_interleave(times, dim=0))


def drop_last_token(cache: Any) -> None:
    if not is_dynamic(cache):
        for layer in cache.layers:  # The next write replaces the token. A compiled model holds the counter's address.
            layer.cumulative_length.sub_(1)
    elif hasattr(cache, "layers"):
        for layer in cache.layers:
            if layer.keys is not None:  # `crop` may raise on a layer that was never written, as Mllama's for a picture.
                layer.crop(-1)
    elif hasattr(cache, "crop"):
        cache.crop(-1)
    else:
        _change_each_layer(cache, lambda states: states[..., :-1, :])
        cache._seen_tokens -= 1


def _change_each_layer(cache: Any, change: Callable[[Tensor], Tensor]) -> None:
    def changed(states: Any) -> Any:
        return change(states) if getattr(states, "ndim", 0) == 4 else states  # A layer may never have been written.

    if hasattr(cache, "layers"):
        for layer in cache.layers:
            layer.keys, layer.values = changed(layer.keys), changed(layer.values)
    else:
        for layers in (cache.key_cache, cache.value_cache):
            layers[:] = map(changed, layers)

"""Reads a cache that holds a recurrent state, and perhaps no keys."""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_batch_size, counted_length, layer_tensors

# For each cache without a count that generate() has returned, the cached tokens of its first row.
_first_rows: WeakKeyDictionary[Any, Tensor] = WeakKeyDictionary()


def has_an_uncounted_state(cache: Any) -> bool:
    if cache is None or counted_length(cache) is not None:
        return False
    # An older Mamba's cache starts as zeros, and a newer one without states.
    states = getattr(cache, "conv_states", ())
    return state_batch_size(cache) is not None or any(
        s.any() for s in (states.values() if isinstance(states, dict) else states)
    )


def state_batch_size(cache: Any) -> int | None:
    """The cache's number of rows. A pure Mamba's cache has no keys, so its convolution state is read."""
    states: Any = next((getattr(layer, "conv_states", None) for layer in getattr(cache, "layers", ())), None)
    first = states.get(0) if isinstance(states, dict) else states
    return cache_batch_size(cache) or (None if first is None else len(first))


def note_tokens(cache: Any, tokens: Tensor) -> None:
    if _can_be_noted(cache):
        _first_rows[cache] = tokens.clone()


def tokens_read_into(cache: Any, input_ids: Tensor) -> int:
    """How many of the first ids an uncounted state holds. It is 0 unless the ids begin with the noted tokens."""
    read = _first_rows.get(cache) if _can_be_noted(cache) else None
    return len(read) if read is not None and torch.equal(read, input_ids[0, : len(read)].to(read.device)) else 0


def _can_be_noted(cache: Any) -> bool:
    """A dataclass, as each cache is on the oldest releases, has no hash."""
    return hasattr(cache, "__weakref__") and isinstance(cache, Hashable)


def tokens_in_a_recurrent_cache(cache: Any, input_ids: Tensor) -> int:
    """The number of cached tokens, or 0 if it is unknown."""
    if (count := counted_length(cache)) is not None:  # `get_seq_length` may read a recurrent layer, which reports 0.
        return count or max((layer.get_seq_length() for layer in _attention_layers(cache)), default=0)
    return tokens_read_into(cache, input_ids)


def _attention_layers(cache: Any) -> list[Any]:
    layers = zip(getattr(cache, "layers", ()), layer_tensors(cache, "keys"), strict=False)
    return [layer for layer, keys in layers if keys is not None]

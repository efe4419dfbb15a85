"""Shortens what assisted decoding leaves behind, as if it had stopped earlier."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS

_PER_TOKEN_FIELDS = (
    "scores",
    "logits",
    "attentions",
    "hidden_states",
    "decoder_attentions",
    "cross_attentions",
    "decoder_hidden_states",
)


class CacheRewinder:
    """Winds back the call's cache, which may be the user's own and serve their next turn.

    A layer that records its past forgets it at each crop. So the state before the loop's latest crop
    is kept, and that crop is done again with more tokens.
    """

    def __init__(self, cache: Any) -> None:
        self._cache = getattr(cache, "self_attention_cache", cache)
        self._change = 0
        self._states: dict[int, Callable[[], Any]] = {}
        self._is_fresh = False

    def before_crop(self, cache: Any, change: int) -> None:
        if cache is self._cache:
            recording = (layer for layer in cache.layers if getattr(layer, "record_past", False))
            self._states = {id(layer): _restorer(vars(layer)) for layer in recording}
            self._change, self._is_fresh = change, True

    def after_block(self) -> None:
        if not self._is_fresh:  # 5.14 does not crop after a block that it accepts whole.
            self._states = {}
        self._is_fresh = False

    def rewind(self, model: Any, length: int, excess: int) -> None:
        """Make it the cache of a sequence of `length` tokens, where it is that of `excess` more."""
        if not hasattr(self._cache, "activate_past_recording"):
            if hasattr(self._cache, "crop"):
                _cut_cache(model, self._cache, length)
        elif not self._states:
            self._cache.crop(-excess)
        else:
            for layer in self._cache.layers:
                if id(layer) in self._states:
                    self._states[id(layer)]()
                layer.crop((self._change if id(layer) in self._states else 0) - excess)


def cut_output(model: Any, output: Any, prompt_length: int, length: int, recorded_length: int) -> Any:
    if isinstance(output, Tensor):
        return output[:, :length]
    fields: Mapping[str, Any] = output
    changes = {"sequences": output.sequences[:, :length]}
    for name, value in fields.items():
        # Before 4.46, `logits` has one entry for each block.
        if name in _PER_TOKEN_FIELDS and len(value) == recorded_length - prompt_length:
            changes[name] = value[: length - prompt_length]
        elif name in CACHE_KEYS and not hasattr(value, "activate_past_recording"):  # The model may have made it.
            changes[name] = _cut_cache(model, value, length)
    return type(output)(**{**fields, **changes})


def _restorer(value: Any) -> Callable[[], Any]:
    """A function that returns this very object, with its present contents.

    A crop puts views in place of the states, but changes containers and counters in place. They must stay the same
    objects: a dict may be a `defaultdict`, and compiled code has the address of a counter.
    """
    parts = {key: _restorer(part) for key, part in value.items()} if isinstance(value, dict) else {}
    is_a_counter = isinstance(value, Tensor) and value.dim() <= 1
    contents = value.clone() if is_a_counter else list(value) if isinstance(value, list) else None

    def restore() -> Any:
        if isinstance(value, dict):
            value.clear()
            value.update({key: part() for key, part in parts.items()})
        elif isinstance(value, list):
            value[:] = contents or ()
        elif isinstance(contents, Tensor) and not torch.equal(value, contents):
            value.copy_(contents)
        return value

    return restore


def _cut_cache(model: Any, cache: Any, length: int) -> Any:
    """The cache for a sequence of `length` tokens, which lacks the last one."""
    if hasattr(cache, "crop"):
        cache.crop(length - 1)
        return cache
    from transformers.generation.candidate_generator import _crop_past_key_values

    return _crop_past_key_values(model, cache, length - 1)

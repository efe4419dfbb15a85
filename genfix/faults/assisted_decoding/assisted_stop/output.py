"""Cuts the output and the cache of assisted decoding, as if the loop had stopped earlier."""

import math
from collections.abc import Callable, Mapping
from itertools import chain
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import is_quantized
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.snapshot import snapshot
from genfix.support.versions import cache_can_record_past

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
    """Crops the call's cache, which may be the user's own and serve their next turn.

    A layer with `record_past` discards its recorded states at each `crop`, so it cannot be cropped twice. This class
    takes a snapshot before each of the loop's crops. To rewind, it restores the last snapshot and crops more tokens.
    """

    def __init__(self, cache: Any) -> None:
        self._cache = getattr(cache, "self_attention_cache", cache)
        self._crop_amount = 0
        self._states: dict[int, Callable[[], Any]] = {}
        self._was_cropped = False
        self._recorded_count = math.inf

    def before_crop(self, cache: Any, amount: int) -> None:
        if cache is self._cache:
            recording = (layer for layer in cache.layers if getattr(layer, "record_past", False))
            self._states = {id(layer): snapshot(vars(layer)) for layer in recording}
            self._crop_amount, self._was_cropped = amount, True
            histories = (getattr(layer, "recurrent_states_history", {}).values() for layer in cache.layers)
            self._recorded_count = min(filter(None, map(len, chain.from_iterable(histories))), default=math.inf)

    def after_block(self) -> None:
        if not self._was_cropped:  # 5.14 does not crop after a block that it accepts whole.
            self._states = {}
        self._was_cropped = False

    def can_rewind(self, excess: int) -> bool:
        """A layer like Zaya's records only its state before the pass, and none for each token."""
        return not self._states or excess - self._crop_amount < self._recorded_count

    def rewind(self, model: Any, length: int, excess: int) -> None:
        """Removes the last `excess` tokens, which leaves the cache for a sequence of `length` tokens."""
        if not cache_can_record_past(self._cache):
            if hasattr(self._cache, "crop"):
                _cut_cache(model, self._cache, length)
        elif not self._states:
            # With prefix tuning, PEFT fills another cache instead.
            if self._cache.get_seq_length() and not is_quantized(self._cache):
                self._cache.crop(-excess)
        else:
            for layer in self._cache.layers:
                if id(layer) in self._states:
                    self._states[id(layer)]()
                layer.crop((self._crop_amount if id(layer) in self._states else 0) - excess)


def cut_output(model: Any, output: Any, prompt_length: int, length: int, recorded_length: int) -> Any:
    if isinstance(output, Tensor):
        return output[:, :length]
    fields: Mapping[str, Any] = output
    changes = {"sequences": output.sequences[:, :length]}
    for name, value in fields.items():
        # Before 4.46, `logits` has one entry for each block.
        if name in _PER_TOKEN_FIELDS and len(value) == recorded_length - prompt_length:
            changes[name] = value[: length - prompt_length]
        elif name in CACHE_KEYS and not cache_can_record_past(value):  # The model may have created this cache.
            changes[name] = _cut_cache(model, value, length)
    return type(output)(**{**fields, **changes})


def _cut_cache(model: Any, cache: Any, length: int) -> Any:
    """Crops the cache for a sequence of `length` tokens. The last token of a sequence is never cached."""
    if is_quantized(cache):  # `crop` reaches only the few tokens that are not quantized yet, and may raise.
        return cache
    if hasattr(cache, "crop"):
        cache.crop(length - 1)
        return cache
    from transformers.generation.candidate_generator import _crop_past_key_values

    return _crop_past_key_values(model, cache, length - 1)

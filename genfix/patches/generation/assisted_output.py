"""Shortens what assisted decoding leaves behind, as if it had stopped earlier."""

from typing import Any

from torch import Tensor

from genfix.patches.caches import CACHE_KEYS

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

    A cache that records its past forgets it at each crop, so it can be cropped only once for a block.
    The loop's crop is therefore held back until it is known whether that block is the last.
    """

    def __init__(self, cache: Any) -> None:
        self._cache = cache
        self._held: Any = None
        self._holds_back = hasattr(cache, "activate_past_recording")
        if self._holds_back:
            self._crop, cache.crop = cache.crop, self._hold

    def _hold(self, change: Any) -> None:
        self._held = change

    def catch_up(self, excess: int = 0) -> None:
        if self._held is not None or excess:  # 5.14 does not crop after a block that it accepts whole.
            change, self._held = 0 if self._held is None else self._held, None
            self._crop(change - excess)

    def finish(self, model: Any, length: int, excess: int) -> None:
        if self._holds_back:
            del self._cache.crop
            self.catch_up(excess)
        elif excess and hasattr(self._cache, "crop"):
            _cut_cache(model, self._cache, length)


def cut_output(model: Any, output: Any, prompt_length: int, excess: int) -> Any:
    if not excess:
        return output
    if isinstance(output, Tensor):
        return output[:, :-excess]
    fields = {**output, "sequences": output.sequences[:, :-excess]}
    for name, value in output.items():
        # Before 4.46, `logits` has one entry for each block.
        if name in _PER_TOKEN_FIELDS and len(value) == output.sequences.shape[1] - prompt_length:
            fields[name] = value[:-excess]
        elif name in CACHE_KEYS and not hasattr(value, "activate_past_recording"):  # The model may have made it.
            fields[name] = _cut_cache(model, value, fields["sequences"].shape[1])
    return type(output)(**fields)


def _cut_cache(model: Any, cache: Any, length: int) -> Any:
    """The cache for a sequence of `length` tokens, which lacks the last one."""
    if hasattr(cache, "crop"):
        cache.crop(length - 1)
        return cache
    from transformers.generation.candidate_generator import _crop_past_key_values

    return _crop_past_key_values(model, cache, length - 1)

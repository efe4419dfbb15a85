"""A full window of fixed size makes room for one token, however many come, and to 4.51 does so before it is full.

The trigger is such a cache in a call that can reach its window (upstream reports 37574 and 38156, mended in 4.57.0).
"""

from typing import Any

from torch import Tensor

from genfix.faults.caches import afresh
from genfix.faults.caches.filling import cache_in, is_mendable
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.modules import CACHES
from genfix.faults.ownership import Stock

_KINDS = ("HybridCache", "SlidingWindowCache")


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cache, config = cache_in(call), call["generation_config"]
    if not (size := _size(cache)) or not is_mendable(self, config):
        return stock(self, input_ids, **call)
    length, shifts_early = afresh.whole_length(input_ids, call), is_before("4.52")
    if length + shifts_early > size:
        if afresh.drop_chunks(call):
            hit(__name__)
        if _is_filled(cache) and not _has_one_new_token(cache, input_ids, call, length, size):
            hit(__name__)
            cause = f"on this release, a {type(cache).__name__} cannot take several tokens past its window of {size}"
            afresh.require_the_whole_prompt(self, input_ids, call, cause)
            cache.reset()
        return stock(self, input_ids, **call)

    steps_to_the_edge = size - 1 - length
    if not shifts_early or input_ids.shape[1] + steps_to_the_edge + 1 >= config.max_length:
        return stock(self, input_ids, **call)
    hit(__name__)
    counter_shift = _CounterShift(cache, input_ids.shape[1] + steps_to_the_edge)
    call["logits_processor"] = type(call["logits_processor"])([*call["logits_processor"], counter_shift])
    try:
        return stock(self, input_ids, **call)
    finally:
        counter_shift.take_back_if_unused()


class _CounterShift:
    """Changes no score. Between two passes it moves the windows right, so that stock's early shift puts them back."""

    def __init__(self, cache: Any, width: int) -> None:
        self._cache = cache
        self._width = width
        self._is_shifted = False

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        is_due = input_ids.shape[1] == self._width
        if is_due and not self._is_shifted:  # Group beam search calls once for each group.
            self._roll(1)
        self._is_shifted = is_due
        return scores

    def take_back_if_unused(self) -> None:
        if self._is_shifted:
            self._roll(-1)

    def _roll(self, slots: int) -> None:
        for window in _windows(self._cache):
            window.copy_(window.roll(slots, dims=2))


def _size(cache: Any) -> int:
    """Of the windows, or 0 for a cache of another kind."""
    if type(cache).__module__ != CACHES:
        return 0
    if hasattr(cache, "layers"):
        return next((layer.max_cache_len for layer in cache.layers if type(layer).__name__ == "SlidingWindowLayer"), 0)
    return next((window.shape[2] for window in _windows(cache)), 0) if type(cache).__name__ in _KINDS else 0


def _is_filled(cache: Any) -> bool:
    keys = cache.layers[0].keys if hasattr(cache, "layers") else cache.key_cache[0]
    return keys is not None and not keys.is_meta and bool(keys.any())


def _windows(cache: Any) -> list[Tensor]:
    """The keys and values of the layers that slide, before 4.54."""
    slides: Any = getattr(cache, "is_sliding_list", getattr(cache, "is_sliding", None))
    layers = [index for index in range(len(cache.key_cache)) if isinstance(slides, bool | None) or slides[index]]
    return [stored[index] for index in layers for stored in (cache.key_cache, cache.value_cache)]


def _has_one_new_token(cache: Any, input_ids: Tensor, call: dict[str, Any], length: int, size: int) -> bool:
    """And one that stock writes rightly. It counts the cached tokens in the first layer, which may hold only some."""
    if input_ids.shape[1] == 1 and call.get("inputs_embeds") is None:
        return True
    positions = None if is_before("4.52") else call.get("cache_position")
    new = length - (cache.get_seq_length() or 0) if positions is None else len(positions)
    return bool(new == 1 and length > size)

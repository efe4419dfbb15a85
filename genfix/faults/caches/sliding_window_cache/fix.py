"""The `update` of `HybridCache` and `SlidingWindowCache` shifts a full window by one slot, however many tokens come.

Several tokens past the window therefore overwrite cached ones. The patch prefills the whole prompt again instead. Up to
4.51, `update` also shifts one step before the window is full, which `_CancelEarlyShift` makes up for.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.faults.caches.sliding_window_cache.refusal import explaining_the_cache
from genfix.support.cache import reprefill, token_by_token
from genfix.support.cache.cache_state import (
    cache_batch_size,
    cache_in,
    is_miscounted,
    layer_tensors,
    may_precede_the_ids,
    sliding_flags,
    tokens_in_a_hybrid_cache,
)
from genfix.support.cache.prompt import given_cache_position, prompt_length
from genfix.support.hits import hit
from genfix.support.model_state import attends_to_the_whole_prompt, is_decoder_only_main_model, text_config_of
from genfix.support.multimodal.inputs import is_placeholder, lacks_media_inputs
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.targets import CACHES
from genfix.support.versions import gemma_2_never_slides, is_before

_CACHE_CLASSES = ("HybridCache", "SlidingWindowCache")
# The `cache_position` of a turn's last token, once the tokens before it have been fed.
_after_feeding: ContextVar[Tensor | None] = ContextVar("genfix_sliding_window_cache", default=None)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    with explaining_the_cache(self, call):
        return _decode(stock, self, input_ids, call)


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    with explaining_the_cache(self, call):
        return stock(self, input_ids, **call)


def _decode(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    cache, config = cache_in(call), call["generation_config"]
    if not (size := _window_size(cache)) or not is_decoder_only_main_model(model, config):
        return stock(model, input_ids, **call)
    if (
        gemma_2_never_slides()
        and type(cache).__name__ == "HybridCache"
        and text_config_of(model).model_type == "gemma2"
    ):
        return stock(model, input_ids, **call)
    if _misplaces_the_embeddings(cache, input_ids, call):
        return stock(model, input_ids, **call)
    length, shifts_early = reprefill.total_length(input_ids, call), is_before("4.52")
    if length > (size - 1 if shifts_early else size):  # An early shift in effect makes the window one shorter.
        if reprefill.has_chunked_prefill(call) and _chunks_hide_a_fault(cache, call, length):
            return stock(model, input_ids, **call)
        if reprefill.disable_chunked_prefill(call):
            hit(__name__)
        if _is_filled(cache) and not _stock_writes_one_token(cache, input_ids, call, length, size):
            hit(__name__)
            if lacks_media_inputs(model, input_ids, call) and _can_feed_token_by_token(model, input_ids, call, length):
                return _decode_token_by_token(stock, model, input_ids, call)
            cause = f"on this release, a {type(cache).__name__} cannot take several tokens past its window of {size}"
            reprefill.prepare_or_raise(model, input_ids, call, cause)
            cache.reset()
        return stock(model, input_ids, **call)

    steps_to_the_edge = size - 1 - length
    if not shifts_early or input_ids.shape[1] + steps_to_the_edge + 1 >= config.max_length:
        return stock(model, input_ids, **call)  # The call ends before any pass would shift too early.
    hit(__name__)
    cancel_shift = _CancelEarlyShift(cache, input_ids.shape[1] + steps_to_the_edge)
    call["logits_processor"] = type(call["logits_processor"])([*call["logits_processor"], cancel_shift])
    try:
        return stock(model, input_ids, **call)
    finally:
        cancel_shift.undo_if_unused()


def _chunks_hide_a_fault(cache: Any, call: dict[str, Any], length: int) -> bool:
    """Whether stock raises on the chunks, and the call may be silently wrong without them."""
    has_token_types = call.get("token_type_ids") is not None  # The chunks do not cut them.
    return is_miscounted(cache, length) or (has_token_types and may_precede_the_ids(cache, length))


def _misplaces_the_embeddings(cache: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Before 4.50, a model with a `HybridCache` cuts the positions to the ids, though the embeddings are more."""
    has_fewer_ids = 0 < input_ids.shape[1] < prompt_length(input_ids, call)
    return has_fewer_ids and type(cache).__name__ == "HybridCache" and is_before("4.50")


def get_initial_cache_position(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Before 4.52, stock overwrites `cache_position` with one that follows from the cache's own count."""
    positions = call["model_kwargs"].get("cache_position")
    return call["model_kwargs"] if positions is not None and positions is _after_feeding.get() else stock(self, **call)


def _can_go_on_from_the_last_token(model: Any, call: dict[str, Any]) -> bool:
    """Before 4.52, that takes `get_initial_cache_position`. The calls that are left out would be wrong all the same."""
    return (
        not is_before("4.50")
        and is_transformers_own(model._get_initial_cache_position)
        and call["generation_config"].use_cache
        and call.get("position_ids") is None
        and not attends_to_the_whole_prompt(model)
    )


def _can_feed_token_by_token(model: Any, input_ids: Tensor, call: dict[str, Any], length: int) -> bool:
    cache = cache_in(call)
    cached = tokens_in_a_hybrid_cache(cache)
    room = max(keys.shape[2] for keys in layer_tensors(cache, "keys") if keys is not None)
    return (
        (not is_before("4.52") or _can_go_on_from_the_last_token(model, call))
        and cache_batch_size(cache) == len(input_ids)
        and cached < length <= room
        and not is_placeholder(model, input_ids[:, cached:]).any()
        and token_by_token.is_possible(input_ids, call, cached, length)
    )


def _decode_token_by_token(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """For a prompt that cannot be read again without its pictures. It leaves the last token to stock's loop."""
    cache, length = cache_in(call), input_ids.shape[1]
    cached, size = tokens_in_a_hybrid_cache(cache), _window_size(cache)
    passes_the_early_shift = is_before("4.52") and cached < size
    if passes_the_early_shift:
        token_by_token.feed_all_but_the_last(model, input_ids[:, :size], call, cached)
        _roll_windows(cache, 1)  # The next pass shifts too early, which moves them back.
        cached = size - 1
    positions = torch.arange(length - 1, length, device=input_ids.device)
    token = _after_feeding.set(positions)
    try:
        token_by_token.feed_all_but_the_last(model, input_ids, call, cached)
        return stock(model, input_ids, **{**call, "cache_position": positions})
    finally:
        _after_feeding.reset(token)
        if passes_the_early_shift and tokens_in_a_hybrid_cache(cache) == cached:  # An error came before that pass.
            _roll_windows(cache, -1)


class _CancelEarlyShift:
    """A logits processor that changes no score, and is used because it runs between two forward passes.

    When the ids are `width` long, it rolls each window one slot to the right. Stock's early shift then moves it back.
    """

    def __init__(self, cache: Any, width: int) -> None:
        self._cache = cache
        self._width = width
        self._is_shifted = False

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        is_due = input_ids.shape[1] == self._width
        if is_due and not self._is_shifted:  # Group beam search calls once for each group.
            _roll_windows(self._cache, 1)
        self._is_shifted = is_due
        return scores

    def undo_if_unused(self) -> None:
        """The call may end before the next forward pass, and its cache may be used again."""
        if self._is_shifted:
            _roll_windows(self._cache, -1)


_CounterShift = _CancelEarlyShift  # COMPATIBILITY: pickles of 0.2.0 have this name.


def _window_size(cache: Any) -> int:
    """The size of the sliding windows, or 0 for another kind of cache."""
    if type(cache).__module__ != CACHES:
        return 0
    if hasattr(cache, "layers"):
        return next((layer.max_cache_len for layer in cache.layers if type(layer).__name__ == "SlidingWindowLayer"), 0)
    return next((window.shape[2] for window in _windows(cache)), 0) if type(cache).__name__ in _CACHE_CLASSES else 0


def _is_filled(cache: Any) -> bool:
    keys = cache.layers[0].keys if hasattr(cache, "layers") else cache.key_cache[0]
    return keys is not None and not keys.is_meta and bool(keys.any())


def _windows(cache: Any) -> list[Tensor]:
    """The keys and values of the layers that slide, before 4.54."""
    layers = [index for index, slides in enumerate(sliding_flags(cache)) if slides]
    return [stored[index] for index in layers for stored in (cache.key_cache, cache.value_cache)]


def _roll_windows(cache: Any, slots: int) -> None:
    for window in _windows(cache):
        window.copy_(window.roll(slots, dims=2))


def _stock_writes_one_token(cache: Any, input_ids: Tensor, call: dict[str, Any], length: int, size: int) -> bool:
    """True if exactly one token is uncached and transformers writes it to the right slot.

    Like stock, it takes the number of cached tokens from the first layer, which may hold only a window of them.
    """
    if input_ids.shape[1] == 1 and call.get("inputs_embeds") is None:
        return True
    positions = given_cache_position(call)
    new = length - (cache.get_seq_length() or 0) if positions is None else len(positions)
    return bool(new == 1 and length > size)  # At exactly `size`, the early shift would drop a token.

"""generate() takes a filled cache as it comes: it does not repeat its rows, and needs at least one new token.

From 5.3, assisted decoding also feeds the cached tokens a second time. The trigger is a cache that is not empty when
the loop starts. Upstream has no fix (report 36151).
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.faults.caches.filling import (
    cache_in,
    chunks_overwrite,
    counts_new_tokens,
    has_whole_prompt,
    is_dynamic,
    is_mendable,
    prompt_length,
)
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock, is_transformers_own

_cache_of_drafts: ContextVar[Any] = ContextVar("genfix_reused_cache", default=None)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if cached := _cached_length(self, call):
        _leave_a_new_token(self, input_ids, call, cached)
        _repeat_rows(cache_in(call), len(input_ids), call["generation_config"])
    return stock(self, input_ids, **call)


def decode_with_drafts(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cached = _cached_length(self, call)
    if not cached or len(input_ids) > 1 or not _gives_the_cached_tokens(input_ids, call, cached):
        return stock(self, input_ids, **call)
    _leave_a_new_token(self, input_ids, call, cached)
    hit(__name__)
    if counts_new_tokens(self) and hasattr(self, "_get_initial_cache_position"):  # 5.3 would count the cached twice.
        call["cache_position"] = torch.arange(input_ids.shape[1], device=input_ids.device)
    token = _cache_of_drafts.set(cache_in(call))
    try:
        return stock(self, input_ids, **call)
    finally:
        _cache_of_drafts.reset(token)


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if call.get("is_first_iteration") and call.get("next_sequence_length") is None:
        cache = cache_in(call)
        if cache is not None and cache is _cache_of_drafts.get():
            call["next_sequence_length"] = prompt_length(input_ids, call) - int(cache.get_seq_length())
    return stock(self, input_ids, **call)


def _cached_length(model: Any, call: dict[str, Any]) -> int:
    """0 also where the patch has nothing to do."""
    cache = cache_in(call)
    if cache is None or not is_mendable(model, call["generation_config"]):
        return 0
    if _misreads_its_window(model, call["generation_config"].max_length or 0):
        return 0
    # Before 5.3 stock raises on other caches. From then, one that it was given has a length that it reads too.
    return int(cache.get_seq_length()) if is_dynamic(cache) or _is_counted(model, cache) else 0


def _misreads_its_window(model: Any, length: int) -> bool:
    """Before they had layer types, Gemma 2 and its kin kept their window only with a cache of their own kind."""
    text = getattr(model.config, "text_config", None) or model.config
    wants_its_own = getattr(text, "cache_implementation", None) == "hybrid" and not hasattr(text, "layer_types")
    return wants_its_own and length > (getattr(text, "sliding_window", None) or length)


def _is_counted(model: Any, cache: Any) -> bool:
    from transformers import Cache

    layers = getattr(cache, "layers", ()) if isinstance(cache, Cache) else ()
    return any(hasattr(layer, "keys") for layer in layers) and counts_new_tokens(model)


def _gives_the_cached_tokens(input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """False if a mask or positions say that the ids are only the new ones."""
    if call.get("cache_position") is not None or not has_whole_prompt(input_ids, call, call["generation_config"]):
        return False
    positions = call.get("position_ids")
    return positions is None or int(positions[..., 0].min()) < cached or cached == 1


def _leave_a_new_token(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> None:
    cache, length = cache_in(call), prompt_length(input_ids, call)
    if cached < length or not _gives_the_cached_tokens(input_ids, call, cached):
        return
    if cached == length and is_dynamic(cache) and not _has_dropped_tokens(cache):
        hit(__name__)
        cache.crop(-1)
    elif _is_silently_wrong(model, call):
        hit(__name__)
        raise ValueError(
            f"the cache holds {cached} tokens and the prompt has {length}, but generate() needs one that is not cached"
            f"{', and this cache cannot give one back' if cached == length else ''}; pass the whole prompt, and a "
            "cache of fewer tokens (a call adds to the cache that it is given)"
        )


def _is_silently_wrong(model: Any, call: dict[str, Any]) -> bool:
    if not is_transformers_own(model.prepare_inputs_for_generation):  # It may pick the new tokens itself.
        return False
    if not counts_new_tokens(model):
        return not hasattr(model, "_get_initial_cache_position")
    return not (call["generation_config"].prefill_chunk_size and chunks_overwrite(model, cache_in(call)))


def _has_dropped_tokens(cache: Any) -> bool:
    windows = ((layer, getattr(layer, "sliding_window", None)) for layer in getattr(cache, "layers", ()))
    return any(window and layer.get_seq_length() >= window for layer, window in windows)


def _repeat_rows(cache: Any, rows: int, config: Any) -> None:
    each = max(config.num_beams or 1, config.num_return_sequences or 1)
    if each > 1 and is_dynamic(cache) and _rows_of(cache) * each == rows:
        hit(__name__)
        cache.batch_repeat_interleave(each)


def _rows_of(cache: Any) -> int:
    return len(cache.layers[0].keys if hasattr(cache, "layers") else cache.key_cache[0])

"""Where the patch may end stock's error. Behind it may lie a second fault, which would then be silent."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from genfix.faults.caches.filling import (
    GROWING_LAYERS,
    cache_in,
    cache_key_in,
    counts_new_tokens,
    has_whole_prompt,
    is_dynamic,
    is_of,
    mask_length,
    positions_follow_the_cache,
    prompt_length,
    stored,
)
from genfix.faults.caches.media import is_placeholder, media_in
from genfix.faults.caches.media_faults import goes_wrong_after_the_cache, keeps_its_positions
from genfix.faults.installed import is_before
from genfix.faults.model_state import (
    keeps_its_state_in_its_layers,
    soft_prompt_length,
    text_config_of,
)

# These hold more than keys and values, and repeat all of it.
_COMPRESSED_LAYERS = ("DynamicIndexedLayer", "DynamicCompressedLayer", "DynamicSlidingWindowCompressedLayer")


def misreads_its_window(model: Any, length: int) -> bool:
    """Before they had layer types, Gemma 2 and its kin kept their window only with a cache of their own kind."""
    text = text_config_of(model)
    wants_its_own = getattr(text, "cache_implementation", None) == "hybrid" and not hasattr(text, "layer_types")
    return wants_its_own and length > (getattr(text, "sliding_window", None) or length)


def is_out_of_reach(model: Any, length: int) -> bool:
    """Whether every layer has a window, and all of them together do not reach back over this many tokens."""
    text = text_config_of(model)
    window, kinds = getattr(text, "sliding_window", None), set(getattr(text, "layer_types", None) or ())
    return bool(window and kinds <= {"sliding_attention"} and length > text.num_hidden_layers * (window - 1))


def can_repeat_rows(cache: Any) -> bool:
    return is_of(cache, ("DynamicCache",), (*GROWING_LAYERS, *_COMPRESSED_LAYERS))


def can_give_a_token_back(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    cache = cache_in(call)
    if not is_dynamic(cache) or keeps_its_state_in_its_layers(model) or _holds_a_picture(model, cache):
        return False
    # A layer that holds fewer positions has dropped the one that would come back into its window.
    if any(keys is not None and keys.shape[-2] != cached for keys in stored(cache, "keys")):
        return False
    return not is_placeholder(model, input_ids[:, -1:]).any() and keeps_its_positions(model, input_ids, call, cached)


def stock_goes_on_rightly(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Whether stock, once the cache has its rows, reads exactly the uncached tokens, with their pictures."""
    length, config = prompt_length(input_ids, call), call["generation_config"]
    if keeps_its_state_in_its_layers(model):
        return False
    if soft := soft_prompt_length(model):  # PEFT feeds a filled cache the last token alone.
        return counts_new_tokens(model) and length + soft - cached == 1
    given = call.get("position_ids")
    if (
        getattr(config, "prefill_chunk_size", None)
        and given is not None
        and given.shape[-1] != mask_length(call, config)
    ):
        return False  # Chunks take their positions from those of the whole text.
    positions = None if is_before("4.52") else call.get("cache_position")
    if positions is not None:
        first_new = length - len(positions)
    elif not has_whole_prompt(input_ids, call, config):
        first_new = 0
        if not counts_new_tokens(model) or mask_length(call, config) != cached + length:
            return False
    elif positions_follow_the_cache(input_ids, call, cached):
        first_new = 0
        if length != cached or call.get("attention_mask") is not None or config.prefill_chunk_size:
            return False
    elif (first_new := cached) >= length or not _feeds_all_new_tokens(model, input_ids, call, cached):
        return False
    return not goes_wrong_after_the_cache(model, input_ids, call, config, first_new)


def repeats_cached_media(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    return bool(media_in(call) and is_placeholder(model, input_ids[:, :cached]).any())


def _feeds_all_new_tokens(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Some models' own `prepare_inputs_for_generation` give a filled cache the last token alone, as GIT's does."""
    count, prepare = input_ids.shape[1] - cached, model.prepare_inputs_for_generation
    if count <= 1 or getattr(prepare, "__qualname__", "").startswith("GenerationMixin.") or counts_new_tokens(model):
        return True
    step = {cache_key_in(call): cache_in(call), "attention_mask": call.get("attention_mask"), "use_cache": True}
    with suppress(Exception):  # It needs more than these.
        fed = prepare(input_ids, cache_position=torch.arange(cached, cached + count, device=input_ids.device), **step)
        return bool(fed["input_ids"].shape[1] == count)
    return True


def _holds_a_picture(model: Any, cache: Any) -> bool:
    """As the cross-attention layers of Mllama do."""
    keys, text = stored(cache, "keys"), text_config_of(model)
    return any(
        held is not None for layer, held in enumerate(keys) if layer in getattr(text, "cross_attention_layers", ())
    )

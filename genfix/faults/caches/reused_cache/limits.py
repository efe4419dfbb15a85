"""Says where the patch may remove stock's error. Elsewhere it hides a second fault, which would become silent."""

from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from genfix.support.beams import runs_past_stop_strings
from genfix.support.cache.cache_state import (
    DYNAMIC_LAYERS,
    cache_batch_size,
    cache_in,
    cache_key_in,
    has_dropped_tokens,
    is_cache_of,
    is_dynamic,
    is_static,
    layer_tensors,
)
from genfix.support.cache.embeddings import loses_the_embeddings
from genfix.support.cache.prompt import (
    follows_a_soft_prompt,
    given_cache_position,
    has_whole_prompt,
    mask_length,
    overwrites_the_callers_positions,
    positions_follow_the_cache,
    positions_start_at,
    prompt_length,
)
from genfix.support.model_state import (
    cross_attention_layers,
    keeps_state_in_modules,
    soft_prompt_length,
    takes_one_token_at_a_time,
    text_config_of,
)
from genfix.support.multimodal.inputs import is_placeholder, media_in
from genfix.support.multimodal.second_faults import (
    has_multimodal_fault_after_cache,
    has_valid_rope_deltas,
    misreads_the_turn,
)
from genfix.support.prompt_faults import has_a_fault_of_its_own
from genfix.support.versions import computes_cache_position, has_drafts, is_before, passes_next_sequence_length

# These layers hold more than keys and values, and `batch_repeat_interleave` repeats all of it.
_COMPRESSED_LAYERS = ("DynamicIndexedLayer", "DynamicCompressedLayer", "DynamicSlidingWindowCompressedLayer")


def exceeds_receptive_field(model: Any, length: int) -> bool:
    """Whether every layer has a window, and all of them together do not reach back over this many tokens."""
    text = text_config_of(model)
    window, kinds = getattr(text, "sliding_window", None), set(getattr(text, "layer_types", None) or ())
    return bool(window and kinds <= {"sliding_attention"} and length > text.num_hidden_layers * (window - 1))


def can_repeat_rows(cache: Any) -> bool:
    return is_cache_of(cache, ("DynamicCache",), (*DYNAMIC_LAYERS, *_COMPRESSED_LAYERS))


def can_crop_last_token(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    cache = cache_in(call)
    if (
        keeps_state_in_modules(model)
        or _holds_cross_attention(model, cache)
        or loses_the_embeddings(model, input_ids, call)
    ):
        return False
    has_chunks = getattr(call["generation_config"], "prefill_chunk_size", None)
    if has_chunks and call.get("inputs_embeds") is not None and not is_before("5.23"):  # A chunk would read them all.
        return False
    if is_dynamic(cache):
        if has_dropped_tokens(cache, cached):
            return False
    elif has_chunks or computes_cache_position(model) or not _is_a_plain_static_call(input_ids, call):
        return False
    return not is_placeholder(model, input_ids[:, -1:]).any() and has_valid_rope_deltas(model, input_ids, call, cached)


def rewrites_a_static_cache(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """5.3 writes a prompt that is as long as the cache over it again, which is right."""
    is_as_long = input_ids.shape[1] == cached and call.get("inputs_embeds") is None
    return is_as_long and computes_cache_position(model) and _is_a_plain_static_call(input_ids, call)


def _is_a_plain_static_call(input_ids: Tensor, call: dict[str, Any]) -> bool:
    """The call has no drafts, and a static cache with no window and with a row for each of its own."""
    cache = cache_in(call)
    is_plain = is_cache_of(cache, ("StaticCache",), ("StaticLayer",))
    return is_plain and not has_drafts(call) and cache_batch_size(cache) == len(input_ids)


def overflow_hides_a_fault(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """With drafts, stock feeds the cached tokens again, and raises if a static cache has no room for them."""
    cache = cache_in(call)
    if not is_static(cache) or is_before("5.24"):  # Earlier releases refuse it with drafts.
        return False
    overflows = 0 < cache.get_max_length() < cached + input_ids.shape[1]
    return overflows and not has_valid_rope_deltas(model, input_ids, call, cached)


def cached_placeholders_hide_a_fault(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """With drafts, stock feeds the cached placeholders again, and raises if the call has only the new pictures."""
    return (
        passes_next_sequence_length(model)
        and repeats_cached_media(model, input_ids, call, cached)
        and bool(is_placeholder(model, input_ids[:, cached:]).any())
        and misreads_the_turn(model, input_ids, call, call["generation_config"], cached)
    )


def stock_continues_correctly(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Whether stock, given a cache with enough rows, feeds exactly the uncached tokens, along with their images."""
    length, config = prompt_length(input_ids, call), call["generation_config"]
    if keeps_state_in_modules(model) or runs_past_stop_strings(model, config):
        return False
    if has_a_fault_of_its_own(model, call, config, len(input_ids)) or loses_the_embeddings(model, input_ids, call):
        return False
    if not cached:
        return True
    if soft := soft_prompt_length(model):  # Beside a filled cache, PEFT feeds only the last token, or each chunk's.
        is_one_pass = (getattr(config, "prefill_chunk_size", None) or length) >= length
        lacks_one_token = length + soft - cached == 1 and has_whole_prompt(input_ids, call, config)
        are_all_new = follows_a_soft_prompt(model, input_ids, call, cached)
        return passes_next_sequence_length(model) and lacks_one_token and is_one_pass and not are_all_new
    given = call.get("position_ids")
    if (
        getattr(config, "prefill_chunk_size", None)
        and given is not None
        and given.shape[-1] != mask_length(call, config)
    ):
        return False  # Chunked prefill slices `position_ids` as if they covered the whole text.
    if (positions := given_cache_position(call)) is not None:  # The caller says how many tokens are new.
        first_new = length - len(positions)
        if mask_length(call, config) not in (None, cached + len(positions)):  # A short mask hides the new tokens.
            return False
    elif not has_whole_prompt(input_ids, call, config):  # A longer mask shows that all the ids are new.
        first_new = 0
        if not passes_next_sequence_length(model) or mask_length(call, config) != cached + length:
            return False
        if call.get("inputs_embeds") is not None:  # Stock assumes that embeddings cover the whole prompt.
            return False
    elif positions_follow_the_cache(input_ids, call, cached):  # Only the positions show that all the ids are new.
        first_new = 0
        # Stock feeds all the ids only if their count equals `cached`. A mask of only these ids is too short, so there
        # must be none.
        if length != cached or call.get("attention_mask") is not None or config.prefill_chunk_size:
            return False
        if not positions_start_at(call, cached):  # No mask hides the cached padding.
            return False
    else:  # The ids are the whole prompt.
        first_new = cached
        if overwrites_the_callers_positions(call, length):
            return False
        if cached >= length or not _feeds_all_new_tokens(model, input_ids, call, cached):
            return False
    return not has_multimodal_fault_after_cache(model, input_ids, call, config, first_new)


def repeats_cached_media(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    return bool(media_in(call) and is_placeholder(model, input_ids[:, :cached]).any())


def _feeds_all_new_tokens(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """False for a model whose `prepare_inputs_for_generation` keeps only the last token beside a cache, like GIT."""
    count, prepare = input_ids.shape[1] - cached, model.prepare_inputs_for_generation
    if count > 1 and takes_one_token_at_a_time(model) and not passes_next_sequence_length(model):
        return False
    if (
        count <= 1
        or getattr(prepare, "__qualname__", "").startswith("GenerationMixin.")
        or passes_next_sequence_length(model)
    ):
        return True
    step = {cache_key_in(call): cache_in(call), "attention_mask": call.get("attention_mask"), "use_cache": True}
    with suppress(Exception):  # The method may need more arguments.
        fed = prepare(input_ids, cache_position=torch.arange(cached, cached + count, device=input_ids.device), **step)
        return bool(fed["input_ids"].shape[1] == count)
    return True


def _holds_cross_attention(model: Any, cache: Any) -> bool:
    """Whether the cache holds cross-attention states, such as Mllama's image. `crop` would cut those too."""
    layers = cross_attention_layers(model)
    return any(keys is not None for layer, keys in enumerate(layer_tensors(cache, "keys")) if layer in layers)

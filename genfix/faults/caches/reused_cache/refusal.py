"""Handles a call that has no uncached token, and whose cache cannot be cropped.

It raises a `ValueError` that names the cause, unless stock is right there.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from torch import Tensor

from genfix.faults.caches.reused_cache import limits
from genfix.support.cache.cache_state import (
    DYNAMIC_LAYERS,
    cache_batch_size,
    cache_in,
    cached_length,
    chunked_prefill_overwrites,
    has_foreign_layers,
    is_cache_of,
    is_dynamic,
)
from genfix.support.cache.probe import begins_with_the_cached_tokens
from genfix.support.cache.prompt import prompt_length, stock_takes_all_ids_as_new
from genfix.support.cache.reprefill import has_chunked_prefill
from genfix.support.cache.snapshot import snapshot
from genfix.support.cache.whole_prompt import may_cancel_a_lone_token
from genfix.support.hits import hit
from genfix.support.model_state import text_config_of
from genfix.support.outputs import sequences_in
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.recurrent_models import starts_afresh
from genfix.support.versions import computes_cache_position, has_drafts, is_before, passes_next_sequence_length

_ADVICE = "pass the whole prompt, and a cache of fewer tokens (a call adds to the cache that it is given)"
_ERRORS_OF_AN_EMPTY_PASS = ("dimension 0 with size 0", "tensor of 0 elements", "size of tensor b (0)")


def decode_with_no_new_token(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> Any:
    if _is_silently_wrong(model, input_ids, call, cached):
        problem = _problem(input_ids, call, cached)
        if _first_token_is_right(model, input_ids, call, cached):
            return _decode_only_one_token(stock, model, input_ids, call, problem)
        hit(__name__)
        raise ValueError(problem)
    try:
        return stock(model, input_ids, **call)
    except (IndexError, RuntimeError) as error:  # Before 5.3, stock runs a pass on no tokens, which raises.
        if passes_next_sequence_length(model) or cache_in(call).get_seq_length() != cached:
            raise
        hit(__name__)
        raise ValueError(_problem(input_ids, call, cached)) from error


def decode_with_another_cache(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """For a cache that the patch does not change, such as a static one before 5.3. It only explains stock's error."""
    cache = cache_in(call)
    if cache is None or is_dynamic(cache) or model.config.is_encoder_decoder or passes_next_sequence_length(model):
        return stock(model, input_ids, **call)
    if (cached := cached_length(cache)) < max(prompt_length(input_ids, call), 1):
        return stock(model, input_ids, **call)
    try:
        return stock(model, input_ids, **call)
    except (IndexError, RuntimeError) as error:
        if cached_length(cache) != cached or not any(words in str(error) for words in _ERRORS_OF_AN_EMPTY_PASS):
            raise
        hit(__name__)
        raise ValueError(_problem(input_ids, call, cached)) from error


def _problem(input_ids: Tensor, call: dict[str, Any], cached: int) -> str:
    length = prompt_length(input_ids, call)
    return (
        f"the cache holds {cached} tokens and the prompt has {length}, but generate() needs one that is not cached"
        f"{', and the last one cannot be taken out of this cache' if cached == length else ''}; {_ADVICE}"
    )


def _is_silently_wrong(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Whether stock would return wrong text, and not raise, when the ids are no longer than the cache."""
    # A custom method may select the new tokens itself.
    if not is_transformers_own(model.prepare_inputs_for_generation) or has_foreign_layers(cache_in(call)):
        return False
    if not passes_next_sequence_length(model):
        return not computes_cache_position(model)
    if call["generation_config"].prefill_chunk_size and chunked_prefill_overwrites(model, cache_in(call)):
        return False  # The chunks write the whole cache again, which is right.
    if call.get("attention_mask") is not None and call["generation_config"].max_length == input_ids.shape[1] + 1:
        return False  # The mask hides the cached tokens beyond the prompt from the only pass.
    if cached == prompt_length(input_ids, call) and may_cancel_a_lone_token(cache_in(call), cached):
        return False
    if limits.rewrites_a_static_cache(model, input_ids, call, cached):
        return False
    is_unmasked = call.get("attention_mask") is None  # A mask of the prompt's length would hide what is read again.
    if is_unmasked and limits.exceeds_receptive_field(model, _fed_count(model, input_ids, call, cached)):
        return False  # Stock reads the prompt again, and the cached tokens are too far back to affect the next token.
    if not _feeds_every_id(model, input_ids, call, cached):
        return True
    starts_a_chunk = is_unmasked and _ends_with_an_attention_chunk(model, cached) and not has_chunked_prefill(call)
    if _rotates_by_the_calls_positions(model, input_ids, call) and not starts_a_chunk:
        return True
    # Stock is right if the ids are new tokens, so only a proof that they are the cached ones counts.
    return begins_with_the_cached_tokens(model, input_ids, call, cached) is True


def _feeds_every_id(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    has_chunks = bool(call["generation_config"].prefill_chunk_size) and is_before("5.21")
    return has_chunks or stock_takes_all_ids_as_new(model, input_ids, call, cached)


def _fed_count(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> int:
    """Unless stock feeds every id, it drops the first `cached - length`."""
    length = prompt_length(input_ids, call)
    return length if _feeds_every_id(model, input_ids, call, cached) else 2 * length - cached


def _rotates_by_the_calls_positions(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Whether RoPE uses generate()'s `position_ids`, which start at 0 even for new tokens. A model may drop them."""
    tables = (getattr(module, "rotary_emb", None) for module in model.modules())
    if all(table is None or "Vision" in type(table).__name__ for table in tables):  # A tower has its own positions.
        return False
    if (positions := call.get("position_ids")) is None:  # The model goes on from its cache, unless it is told a place.
        return computes_cache_position(model)
    with suppress(Exception):  # The method may need more arguments.
        return model.prepare_inputs_for_generation(input_ids, position_ids=positions)["position_ids"] is not None
    return True


def _ends_with_an_attention_chunk(model: Any, cached: int) -> bool:
    """Llama 4 rotates only in its chunked layers, where the positions of a new chunk may start anywhere."""
    size = getattr(text_config_of(model), "attention_chunk_size", None)
    return bool(size and cached % size == 0)


def _first_token_is_right(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """A mask hides the cached tokens beyond the prompt from the first pass, and only from that one."""
    cache = cache_in(call)
    # A lone token that attends to its own cached copy needs no mask, unless a sink takes a share.
    is_lone = cached == prompt_length(input_ids, call) == 1 and not _has_attention_sinks(model)
    is_hidden = is_lone or call.get("attention_mask") is not None
    if not is_hidden or not passes_next_sequence_length(model):
        return False
    if has_drafts(call) and not (is_lone and call.get("streamer") is None):  # Only the result shows a second token.
        return False
    if call.get("cross_attention_mask") is not None:  # Mllama looks for rows of that mask beyond the prompt.
        return False
    if len(input_ids) != cache_batch_size(cache) or (fed := _fed_count(model, input_ids, call, cached)) <= 0:
        return False
    length_after = cached + fed
    is_in_order = is_dynamic(cache, or_a_subclass=True) or _has_free_slots(cache, length_after)
    # A hybrid is right if the pass reads the whole prompt, and does so from an empty state.
    is_in_order |= fed == cached and starts_afresh(model, fed) and _is_a_dynamic_hybrid_cache(cache)
    matches = (begins_with_the_cached_tokens(model, input_ids, call, cached, row=row) for row in range(len(input_ids)))
    return is_in_order and all(matches)


def _is_a_dynamic_hybrid_cache(cache: Any) -> bool:
    layers = (*DYNAMIC_LAYERS, "LinearAttentionLayer", "LinearAttentionAndFullAttentionLayer")
    return is_cache_of(cache, ("DynamicCache",), layers, or_a_subclass=True)


def _has_attention_sinks(model: Any) -> bool:
    return any(hasattr(module, "sinks") for module in model.modules())


def _has_free_slots(cache: Any, length: int) -> bool:
    """Whether a static cache takes this many tokens without moving any."""
    if not is_cache_of(cache, ("StaticCache",), ("StaticLayer", "StaticSlidingWindowLayer"), or_a_subclass=True):
        return False
    return all(length <= layer.max_cache_len for layer in cache.layers if layer.is_sliding)


def _written_in_place(model: Any, cache: Any) -> Iterator[Tensor]:
    """The second token's pass runs before it is refused, and may move the tokens of a static window.

    The passes write over a recurrent state, and on 5.3 over the tokens of any static layer. They feed no more tokens
    than are cached.
    """
    reach: dict[str, int | None] = {"StaticSlidingWindowLayer": None}
    reach |= {"StaticLayer": 2 * cached_length(cache) + 1} if computes_cache_position(model) else {}
    for layer in cache.layers:
        for held in (getattr(layer, "conv_states", None), getattr(layer, "recurrent_states", None)):
            yield from (one for one in (held.values() if isinstance(held, dict) else [held]) if one is not None)
        if (kind := type(layer).__name__) in reach and layer.keys is not None:
            yield from (states[:, :, : reach[kind]] for states in (layer.keys, layer.values))


def _decode_only_one_token(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], problem: str) -> Any:
    """The first token may end the call, which is then right. Otherwise this raises, and leaves the cache as it was."""
    put_back = snapshot(dict(enumerate(map(vars, cache_in(call).layers))))
    copies = [(states, states.clone()) for states in _written_in_place(model, cache_in(call))]

    def refuse_a_later_token(ids: Tensor, scores: Tensor) -> Tensor:
        if ids.shape[1] > input_ids.shape[1]:
            raise ValueError(problem)
        return scores

    processors = type(call["logits_processor"])([*call["logits_processor"], refuse_a_later_token])
    try:
        if not has_drafts(call):
            return stock(model, input_ids, **{**call, "logits_processor": processors})
        output = stock(model, input_ids, **call)  # A processor would also be asked about a rejected draft.
        if sequences_in(output).shape[1] > input_ids.shape[1] + 1:
            raise ValueError(problem)
        return output
    except Exception:
        hit(__name__)
        put_back()
        for states, copy in copies:
            states.copy_(copy)
        raise

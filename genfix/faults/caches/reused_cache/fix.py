"""generate() does not adapt a filled `past_key_values` to the call.

- `_expand_inputs_for_generation` does not repeat its rows for beams or several samples. The patch does.
- The decoding loops need at least one uncached token. If the whole prompt is cached, the patch crops the last one.
- From 5.3, `_assisted_decoding` feeds the cached tokens again. The patch tells it how many tokens are new.

`limits.py` says where a correction would uncover another fault, so that the patch makes none. `refusal.py` handles a
call that is then left with no uncached token.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from torch import Tensor

from genfix.faults.caches.reused_cache import limits, refusal, resizing
from genfix.support.cache.cache_state import (
    cache_batch_size,
    cache_in,
    is_dynamic,
    is_passed_but_switched_off,
)
from genfix.support.cache.embeddings import cannot_embed_drafts
from genfix.support.cache.probe import begins_with_the_cached_tokens, state_lacks_the_ids
from genfix.support.cache.prompt import (
    has_whole_prompt,
    positions_follow_the_cache,
    prompt_length,
)
from genfix.support.default_processors import rows_per_input
from genfix.support.drafts import loop_has_draft_fault
from genfix.support.hits import hit
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    is_decoder_only_main_model,
    needs_a_hybrid_cache,
    soft_prompt_length,
    takes_one_token_at_a_time,
)
from genfix.support.multimodal.second_faults import CROPPED_CACHE
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.versions import (
    cache_can_record_past,
    computes_cache_position,
    passes_next_sequence_length,
)


class _AssistedCall(NamedTuple):
    """The state of a call of assisted decoding at the start of its loop."""

    cache: Any = None
    cached: int = 0
    id_count: int = 0


_assisted_call: ContextVar[_AssistedCall] = ContextVar("genfix_reused_cache", default=_AssistedCall())  # noqa: B039


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if not (cached := _cached_length(self, call)):
        return refusal.decode_with_another_cache(stock, self, input_ids, call)
    lacks_rows = _lacks_rows(input_ids, call)  # A cache that has given its only token back no longer tells.
    if cached >= prompt_length(input_ids, call) and _may_be_the_whole_prompt(self, input_ids, call, cached):
        if not _crop_last_token(self, input_ids, call, cached):
            return refusal.decode_with_no_new_token(stock, self, input_ids, call, cached)
        with _as_cropped(cache_in(call)):
            if lacks_rows:
                _repeat_rows(self, input_ids, call, cached - 1)
            return stock(self, input_ids, **call)
    if lacks_rows:
        _repeat_rows(self, input_ids, call, cached)
    return stock(self, input_ids, **call)


def dola_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    return refusal.decode_with_another_cache(stock, self, input_ids, call)


def _lacks_rows(input_ids: Tensor, call: dict[str, Any]) -> bool:
    cache, expansion = cache_in(call), rows_per_input(call["generation_config"])
    return (
        expansion > 1 and limits.can_repeat_rows(cache) and (cache_batch_size(cache) or 0) * expansion == len(input_ids)
    )


def _repeat_rows(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> None:
    if limits.stock_continues_correctly(model, input_ids, call, cached):
        hit(__name__)
        resizing.repeat_rows(cache_in(call), rows_per_input(call["generation_config"]))


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cached = _cached_length(self, call)
    if not cached or len(input_ids) > 1 or not _may_be_the_whole_prompt(self, input_ids, call, cached):
        return stock(self, input_ids, **call)
    if takes_one_token_at_a_time(self) or state_lacks_the_ids(self, input_ids, call, cached):
        return stock(self, input_ids, **call)
    length = prompt_length(input_ids, call)
    # The first pass would then lose its draft or let the prompt see it, unless `embeds-drafts` leaves the draft out.
    mishandles_a_draft = cannot_embed_drafts(self, call) or attends_to_the_whole_prompt(self)
    if mishandles_a_draft and (cached != length or loop_has_draft_fault(self, input_ids, call)):
        return stock(self, input_ids, **call)
    # On 5.3 to 5.13, the mask hides the cached tokens beyond the prompt, and the first round crops them. Stock is then
    # right if that round has no draft, which is not known yet.
    stays_too_long = cached > length or (cached == length and not is_dynamic(cache_in(call)))
    if stays_too_long and _first_round_crops_to_the_prompt(self, cache_in(call)):
        return stock(self, input_ids, **call)
    if limits.overflow_hides_a_fault(self, input_ids, call, cached):
        return stock(self, input_ids, **call)
    if limits.cached_placeholders_hide_a_fault(self, input_ids, call, cached):
        return stock(self, input_ids, **call)
    if cached < length:
        return _draft_after_the_cache(stock, self, input_ids, call, cached)
    if not _crop_last_token(self, input_ids, call, cached):
        return refusal.decode_with_no_new_token(stock, self, input_ids, call, cached)
    with _as_cropped(cache_in(call)):
        return _draft_after_the_cache(stock, self, input_ids, call, cached - 1)


def _draft_after_the_cache(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> Any:
    hit(__name__)
    if cached and passes_next_sequence_length(model) and computes_cache_position(model):  # 5.3 counts them twice.
        call["cache_position"] = torch.arange(input_ids.shape[1], device=input_ids.device)
    token = _assisted_call.set(_AssistedCall(cache_in(call), cached, input_ids.shape[1]))
    try:
        return stock(model, input_ids, **call)
    except (IndexError, RuntimeError, TypeError) as error:  # Plain decoding raises on these too.
        if cache_in(call).get_seq_length() != cached or not limits.repeats_cached_media(model, input_ids, call, cached):
            raise
        raise ValueError(
            "on this release, a call must not pass again the pictures or sounds that are cached"
        ) from error
    finally:
        _assisted_call.reset(token)


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if call.get("next_sequence_length") is None:  # Assisted decoding sets it in every pass but the first.
        cache, cached, id_count = _assisted_call.get()
        if cache is not None and cache is cache_in(call) and _is_the_first_pass(self, call):
            if call.get("inputs_embeds") is not None and input_ids.shape[1] > id_count:
                raise ValueError("drafts cannot be used with inputs_embeds on this release, as they are not embedded")
            call["next_sequence_length"] = prompt_length(input_ids, call) - cached
    return stock(self, input_ids, **call)


def _is_the_first_pass(model: Any, call: dict[str, Any]) -> bool:
    """Some of transformers' models do not pass the flag on. A subclass that drops it may have cut the ids itself."""
    return bool(call.get("is_first_iteration")) or is_transformers_own(model.prepare_inputs_for_generation)


def split_model_outputs(stock: Stock, outputs: Any, new_outputs: Any, cur_len: int, added_len: int, **call: Any) -> Any:
    """Splits the first pass's hidden states or attentions by token. Stock assumes that the pass read the whole prompt.

    The first entry is for the uncached part of the prompt, and one more follows for each accepted token. With 5 cached,
    3 uncached and 2 accepted tokens, `cur_len` is 8 and `added_len` 11, and the entries have 3, 1 and 1 positions.
    """
    if outputs or not (cached := _assisted_call.get().cached):
        return stock(outputs, new_outputs, cur_len, added_len, **call)
    # In the first pass, `cur_len` is the length of the prompt, and `added_len` that of the text after the pass.
    uncached, accepted = cur_len - cached, added_len - cur_len - 1
    if (shape := call.get("input_shape")) is not None:
        call["input_shape"] = (shape[0], shape[1] - cached)
    if call.get("is_decoder_attention"):
        prompt_entry = stock((), [layer[..., :uncached, :] for layer in new_outputs], cur_len, cur_len + 1, **call)
    else:
        prompt_entry = stock((), new_outputs, uncached, uncached + 1, **call)
    # Given earlier outputs, stock makes an entry for each position of the pass, and entry i attends to `cur_len + i`
    # tokens. So this asks for all positions, and then drops the entries up to the end of the prompt.
    return prompt_entry + stock(prompt_entry, new_outputs, cached + 1, uncached + accepted, **call)[1 + uncached :]


def _cached_length(model: Any, call: dict[str, Any]) -> int:
    """The number of cached tokens, or 0 if the patch does not apply to this call."""
    cache = cache_in(call)
    if cache is None or not is_decoder_only_main_model(model, call["generation_config"]):
        return 0
    if is_passed_but_switched_off(cache, call.get("use_cache")):
        return 0
    if needs_a_hybrid_cache(model, call["generation_config"].max_length or 0):
        return 0
    # Before 5.3 stock raises on other caches, so the patch need not know their length.
    return int(cache.get_seq_length()) if is_dynamic(cache) or _has_a_seq_length(model, cache) else 0


def _first_round_crops_to_the_prompt(model: Any, cache: Any) -> bool:
    is_cropped = is_dynamic(cache, or_a_subclass=True) and not cache_can_record_past(cache)
    return is_cropped and passes_next_sequence_length(model)


def _has_a_seq_length(model: Any, cache: Any) -> bool:
    from transformers import Cache

    layers = getattr(cache, "layers", ()) if isinstance(cache, Cache) else ()
    # Attention layers have `keys`, and some linear attention layers count their tokens. Other layers have no length.
    has_a_counting_layer = any(hasattr(layer, "keys") or hasattr(layer, "cumulative_length_linear") for layer in layers)
    return has_a_counting_layer and passes_next_sequence_length(model)


def _may_be_the_whole_prompt(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """False if a mask or positions say that the ids are only the new ones, or if the cache also holds a soft prompt."""
    if call.get("cache_position") is not None or not has_whole_prompt(input_ids, call, call["generation_config"]):
        return False
    return not soft_prompt_length(model) and not positions_follow_the_cache(input_ids, call, cached)


def _crop_last_token(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Crops one token if the cache holds exactly the prompt, and returns whether it did."""
    cache = cache_in(call)
    if cached > prompt_length(input_ids, call) or not limits.can_crop_last_token(model, input_ids, call, cached):
        return False
    # The ids may also be new tokens that happen to be as many as the cached ones. Only a probe can tell.
    if begins_with_the_cached_tokens(model, input_ids, call, cached) is False:
        return False
    hit(__name__)
    resizing.drop_last_token(cache)
    return True


@contextmanager
def _as_cropped(cache: Any) -> Iterator[None]:
    token = CROPPED_CACHE.set(cache)
    try:
        yield
    finally:
        CROPPED_CACHE.reset(token)

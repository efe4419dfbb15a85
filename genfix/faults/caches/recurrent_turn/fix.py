"""The `forward` of many recurrent layers reads the cached state only if it gets a single token.

With several tokens it starts from an empty state, so the model forgets what is cached. That happens in a second turn,
with `prefill_chunk_size` and with drafts. `support/recurrent_models.py` says which models do so on which releases.

The patch wraps the decoding loops. It turns off chunks and drafts, and takes a second turn in one of two ways: it feeds
a short turn token by token, and for a long one it empties the cache and prefills the whole prompt again.
A `ValueError` says why where neither is possible.
"""

from typing import Any

from torch import Tensor

from genfix.faults.caches.recurrent_turn.limits import (
    continues_its_state,
    goes_on_from_the_modules_state,
    has_one_round_from_the_start,
    is_overwritten_by_guidance,
    plain_decoding_fails_too,
    raises_on_a_lone_token,
)
from genfix.support.cache import reprefill, token_by_token
from genfix.support.cache.cache_state import (
    cache_in,
    counted_length,
    holds_only_attention,
    is_passed_but_switched_off,
)
from genfix.support.cache.embeddings import cuts_only_the_ids
from genfix.support.cache.probe import begins_with_the_cached_media, begins_with_the_cached_tokens
from genfix.support.cache.prompt import (
    follows_a_soft_prompt,
    one_pass_misreads_the_new_tokens,
    positions_follow_the_cache,
    prompt_length,
    stock_takes_all_ids_as_new,
)
from genfix.support.cache.recurrent_state import (
    has_an_uncounted_state,
    note_tokens,
    state_batch_size,
    tokens_in_a_recurrent_cache,
)
from genfix.support.hits import hit
from genfix.support.model_state import (
    has_rotary_positions,
    is_decoder_only_main_model,
    keeps_state_in_modules,
    soft_prompt_length,
    text_config_of,
)
from genfix.support.multimodal.inputs import lacks_media_inputs, media_in
from genfix.support.multimodal.rows import regrouped
from genfix.support.multimodal.second_faults import may_have_another_calls_offset
from genfix.support.ownership import Stock
from genfix.support.recurrent_models import (
    ignores_cached_state,
    is_recurrent,
    keeps_rejected_drafts,
    mishandles_a_static_cache,
    model_type_has_the_fault,
    spreads_a_token_over_the_mask,
)
from genfix.support.versions import is_before, passes_next_sequence_length

# Each token that is fed alone takes a whole forward pass, so for a long turn one new prefill is quicker.
_MIN_CACHED_PER_NEW_TOKEN = 32
_DRAFT_ARGUMENTS = ("candidate_generator", "inputs_tensor", "assistant_model", "assistant_tokenizer", "tokenizer")


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if not is_recurrent(self) or not is_decoder_only_main_model(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    if is_overwritten_by_guidance(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    if reprefill.has_chunked_prefill(call) and mishandles_a_static_cache(
        self, cache_in(call), call["generation_config"]
    ):
        return stock(self, input_ids, **call)
    is_switched_off = is_passed_but_switched_off(cache_in(call, any_name=True), call.get("use_cache"))
    if is_switched_off and _stock_may_raise_without_use_cache(input_ids, call):
        return stock(self, input_ids, **call)
    output = _decode(stock, self, input_ids, call)
    if not isinstance(output, Tensor) and (cache := cache_in(output)) is not None and counted_length(cache) is None:
        note_tokens(cache, output.sequences[0, :-1])  # A pure Mamba's cache has no length, which the next turn needs.
    return output


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    is_plain_call = holds_only_attention(cache_in(call)) and call.get("inputs_embeds") is None
    if len(input_ids) > 1 or not keeps_rejected_drafts(self, is_plain_call=is_plain_call):
        return decode(stock, self, input_ids, **call)
    if plain_decoding_fails_too(self, input_ids, call) or has_one_round_from_the_start(self, input_ids, call):
        return stock(self, input_ids, **call)
    hit(__name__)
    from transformers import GenerationMixin

    # Stock would not call a subclass's own `_sample` here, which so need not be ready for these arguments.
    without_drafts = {name: value for name, value in call.items() if name not in _DRAFT_ARGUMENTS}
    return GenerationMixin._sample(self, input_ids, **without_drafts)


def cache_len(stock: Stock, self: Any) -> Any:
    """`Cache.__len__`, which is 0 for this hybrid cache. The models use `if cache:` to see if it has a state."""
    if type(self).__name__ != "HybridMambaAttentionDynamicCache":
        return stock(self)
    hit(__name__)
    return len(self.key_cache)


def _stock_may_raise_without_use_cache(input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Its error then stays, as each later step would add the whole text to the cache."""
    has_later_steps = call["generation_config"].max_length != input_ids.shape[1] + 1
    has_media = has_later_steps and bool(media_in(call))
    is_longer = has_later_steps and (counted_length(cache_in(call)) or 0) > prompt_length(input_ids, call)
    return has_media or is_longer or _lacks_rows(input_ids, call) or reprefill.has_chunked_prefill(call)


def _lacks_rows(input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Stock does not repeat a cache for beams or samples, and raises."""
    return state_batch_size(cache_in(call, any_name=True)) not in (None, len(input_ids))


def _decode(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """Runs stock's loop. Where that would lose the cached state, it first feeds the new tokens or empties the cache.

    `cached` tokens are in the cache, the caller passed `id_count`, and the whole text has `length`. The last two differ
    if the caller passed only the new tokens.
    """
    cache, config = cache_in(call, any_name=True), call["generation_config"]
    cached = 0 if cache is None else tokens_in_a_recurrent_cache(cache, input_ids)
    if cached == prompt_length(input_ids, call) == 1:  # The id may be the cached token or the next one.
        return stock(model, input_ids, **call)
    if prompt_length(input_ids, call) == 1 and goes_on_from_the_modules_state(model, input_ids, call):
        return stock(model, input_ids, **call)
    if cached and follows_a_soft_prompt(model, input_ids, call, cached):
        return stock(model, input_ids, **call)  # The prompt cannot be read again from only the new ids.
    had_chunks = reprefill.has_chunked_prefill(call)
    has_chunks = had_chunks and is_before("5.21")
    if has_chunks and prompt_length(input_ids, call) < cached and not model_type_has_the_fault(model):
        return stock(model, input_ids, **call)  # Fewer ids than are cached are new ones, and the chunks feed them all.
    # `reused-cache` explains that error only for layers of tokens. Without positions, the chunks can be right.
    is_known = hasattr(cache, "layers") and not soft_prompt_length(model)
    is_to_be_explained = is_known and has_rotary_positions(text_config_of(model))
    if has_chunks and raises_on_a_lone_token(model, input_ids, call, cached) and not is_to_be_explained:
        return stock(model, input_ids, **call)
    if has_chunks and one_pass_misreads_the_new_tokens(input_ids, call, config) and not ignores_cached_state(model):
        return stock(model, input_ids, **call)  # One pass would skip some of the new tokens.
    if (
        has_chunks
        and 0 < cached < prompt_length(input_ids, call)
        and may_have_another_calls_offset(model, input_ids, call)
    ):
        hit(__name__)
        raise ValueError(
            "on this release, chunks cannot continue this cache, and its positions are unknown; pass the prompt's "
            "pictures again, or a cache that generate() has filled"
        )
    # A state of unknown length cannot be continued, so stock's errors stay. A longer mask also shows one.
    has_a_longer_mask = has_chunks and reprefill.total_length(input_ids, call) > prompt_length(input_ids, call)
    if cached or not (has_an_uncounted_state(cache) or has_a_longer_mask):
        _disable_faulty_chunks(model, call, cached)
    if not cached:
        return stock(model, input_ids, **call)

    id_count, length = prompt_length(input_ids, call), reprefill.total_length(input_ids, call)
    # A single id, or positions that start after the cache, mean that the caller passed only the new tokens.
    if length == id_count and (id_count == 1 or positions_follow_the_cache(input_ids, call, cached)):
        length += cached
    rows_match = not _lacks_rows(input_ids, call)
    soft_prompt = soft_prompt_length(model)
    if soft_prompt and length == id_count:  # Beside a filled cache, PEFT feeds only the last token.
        if id_count + soft_prompt - cached == 1 and rows_match and passes_next_sequence_length(model):
            return stock(model, input_ids, **call)
        if id_count + soft_prompt > cached:
            hit(__name__)
            return reprefill.decode_from_the_start(stock, model, input_ids, call)
    raises_without_chunks = has_chunks and cuts_only_the_ids(input_ids, call)
    is_spread = spreads_a_token_over_the_mask(model, call.get("attention_mask"))
    fits_the_cache = cached < length and counted_length(cache) == cached and rows_match
    can_continue = fits_the_cache and not (raises_without_chunks or is_spread)
    # Stock is right for one new token, and for a model that continues its cached state with several.
    if (id_count == 1 and not is_spread) or (
        can_continue and (length == cached + 1 or continues_its_state(model, cache, length - cached))
    ):
        return stock(model, input_ids, **call)
    hit(__name__)
    if can_continue and _should_feed_token_by_token(model, input_ids, call, cached, length):
        call.pop("cache_position", None)
        token_by_token.feed_all_but_the_last(model, input_ids, call, cached)
        return stock(model, input_ids, **call)
    return _read_again_or_raise(stock, model, input_ids, call, cached, length, had_chunks=had_chunks)


def _read_again_or_raise(
    stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], cached: int, length: int, *, had_chunks: bool
) -> Any:
    """`had_chunks` says whether the caller asked for chunks, which may have been turned off since."""
    cache, id_count = cache_in(call, any_name=True), prompt_length(input_ids, call)
    rows_match = not _lacks_rows(input_ids, call)
    has_chunks_or_lacks_rows = had_chunks or not rows_match
    cause = f"on this release, the cache of a {model.config.model_type} model cannot be continued with these tokens"
    if length > id_count:
        raise ValueError(f"{cause}; {reprefill.ASK_FOR_THE_WHOLE_PROMPT}")
    # A new prefill empties the cache, so it would lose the conversation if the ids were only the new turn.
    starts_with_the_cache = (
        None if counted_length(cache) is None else begins_with_the_cached_tokens(model, input_ids, call, cached)
    )
    # Two turns of a chat begin alike up to their pictures. Stock itself takes more ids than are cached for the whole.
    if starts_with_the_cache is not False and media_in(call) and (id_count <= cached or has_chunks_or_lacks_rows):
        # Stock may have mixed up the pictures for the beams, and `picture-rows` has yet to put them right.
        changes = regrouped(model, input_ids, call, call["generation_config"])
        with_media = None if changes is None else begins_with_the_cached_media(model, input_ids, call | changes, cached)
        starts_with_the_cache = starts_with_the_cache if with_media is None else with_media
    if (
        (starts_with_the_cache is False or (starts_with_the_cache is None and id_count < cached))
        and rows_match
        and not ignores_cached_state(model)
        and stock_takes_all_ids_as_new(model, input_ids, call, cached)
    ):
        # The ids are new tokens, stock feeds them all, and the model continues its state. So stock is right.
        return stock(model, input_ids, **call)
    # The placeholders of two pictures look alike, so they prove nothing.
    is_proven = starts_with_the_cache and not media_in(call)
    stock_raises = has_chunks_or_lacks_rows and not is_before("5.21")
    may_be_a_new_turn = starts_with_the_cache is None and id_count == cached and stock_raises
    if (
        starts_with_the_cache is False
        or (id_count < cached and not is_proven)
        or (may_be_a_new_turn and media_in(call))
    ):
        raise ValueError(
            f"{cause}, and the {id_count} ids do not match its {cached} tokens; pass the whole prompt, with the "
            "cached tokens, or no cache"
        )
    reprefill.prepare_or_raise(model, input_ids, call, cause)
    return reprefill.decode_from_the_start(stock, model, input_ids, call)


def _disable_faulty_chunks(model: Any, call: dict[str, Any], cached: int) -> None:
    """Chunks lose a recurrent state, and up to 5.20 feed cached tokens again. See also `chunked-prefill`."""
    if not reprefill.has_chunked_prefill(call):
        return
    # A config without recurrent layers has no state to lose. But chunks also fail on a cache class made for hybrids.
    has_a_state = ignores_cached_state(model) or not holds_only_attention(cache_in(call, any_name=True))
    if has_a_state and (model_type_has_the_fault(model) or (cached and is_before("5.21"))):
        hit(__name__)
        reprefill.disable_chunked_prefill(call)


def _should_feed_token_by_token(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int, length: int) -> bool:
    """True if the new tokens are at most 1/32 of the cached ones, or if a new prefill would lack its images."""
    if keeps_state_in_modules(model) or not token_by_token.is_possible(input_ids, call, cached, length):
        return False  # A state on the modules may be from another call.
    # The previous answer's last token is not cached either, and does not count as new.
    return (length - cached - 1) * _MIN_CACHED_PER_NEW_TOKEN <= cached or lacks_media_inputs(model, input_ids, call)

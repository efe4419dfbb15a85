"""The loop for `prefill_chunk_size` starts at position 0, reads only `input_ids`, and ignores padding.

It is `_prefill_chunking` on 4.x, and a branch of `_prefill` on 5.x. The patch applies with padding, a filled cache or
`inputs_embeds`, and always on 5.0 to 5.2.
"""

import copy
from functools import partial
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import (
    cache_batch_size,
    cache_in,
    cached_length,
    chunked_prefill_overwrites,
    holds_only_attention,
    is_dynamic,
    is_passed_but_switched_off,
)
from genfix.support.cache.embeddings import cuts_only_the_ids, loses_the_embeddings
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.prompt import (
    first_uncached,
    gives_only_new_tokens,
    has_non_token_inputs,
    has_whole_prompt,
    kwargs_for_first_tokens,
    prompt_length,
)
from genfix.support.cache.recurrent_state import has_an_uncounted_state
from genfix.support.hits import hit
from genfix.support.model_state import (
    is_decoder_only_main_model,
    keeps_state_in_modules,
    owner_of_rope_deltas,
    soft_prompt_length,
    takes_one_token_at_a_time,
)
from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.support.ownership import Stock, has_no_foreign_wrapper
from genfix.support.prompt_faults import has_a_fault_of_its_own
from genfix.support.proxies import ModelProxy
from genfix.support.versions import passes_next_sequence_length


def prefill_chunking(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """On 4.x. It returns `model_kwargs`, and the first decoding step reads whatever is not cached by then."""
    past, mask, config = cache_in(call), call.get("attention_mask"), call["generation_config"]
    if not holds_only_attention(past) or not is_decoder_only_main_model(self, config):
        return stock(self, input_ids, **call)
    # Stock's chunks overwrite a static cache from its start, so only a dynamic cache gets tokens twice.
    is_filled = is_dynamic(past) and past.get_seq_length()
    can_be_chunked = input_ids.shape[1] > 1 and call.get("inputs_embeds") is None and not is_filled
    if not is_dynamic(past) and not can_be_chunked and past.get_seq_length() >= prompt_length(input_ids, call):
        return stock(self, input_ids, **call)  # The first step would have nothing to read.
    # Beside only the new tokens, the first step would not read them all either, unless the caller said where they go.
    if gives_only_new_tokens(input_ids, call, config) and _count_of_positions(call) != input_ids.shape[1]:
        return stock(self, input_ids, **call)
    if (can_be_chunked and (mask is None or mask.all())) or _has_a_second_fault(self, input_ids, call, config):
        return stock(self, input_ids, **call)
    hit(__name__)
    if can_be_chunked and has_no_foreign_wrapper(stock) and not _offset_misses_a_gap(self, mask):
        prepare_inputs = partial(_with_positions_from_the_mask, self)
        return stock(ModelProxy(self, self, prepare_inputs_for_generation=prepare_inputs), input_ids, **call)
    return {name: value for name, value in call.items() if name != "generation_config"}


def _offset_misses_a_gap(model: Any, mask: Tensor | None) -> bool:
    """Qwen-VL takes the offset of all later positions from its first pass, and so from the padding of one chunk."""
    return owner_of_rope_deltas(model) is not None and mask is not None and bool((mask[:, :-1] > mask[:, 1:]).any())


def _count_of_positions(model_kwargs: dict[str, Any]) -> int:
    """How many tokens the caller's `cache_position` says are new. It is 0 without one."""
    return 0 if (positions := model_kwargs.get("cache_position")) is None else len(positions)


def _with_positions_from_the_mask(model: Any, /, *args: Any, **inputs: Any) -> Any:
    """Without `position_ids`, the model derives them from the attention mask, as it does without chunks."""
    return model.prepare_inputs_for_generation(*args, **{**inputs, "position_ids": None})


def prefill(
    stock: Stock, self: Any, /, input_ids: Tensor, generation_config: Any, model_kwargs: dict[str, Any], **call: Any
) -> Any:
    """On 5.x. It calls stock's unchunked prefill on a longer and longer prefix, so each call reads one new chunk."""
    size = generation_config.prefill_chunk_size
    if size is None or not is_decoder_only_main_model(self, generation_config) or not _stock_fails(self, model_kwargs):
        return stock(self, input_ids, generation_config, model_kwargs, **call)
    is_whole = has_whole_prompt(input_ids, model_kwargs, generation_config)
    past = cache_in(model_kwargs)
    has_nothing_new = is_whole and cached_length(past) >= prompt_length(input_ids, model_kwargs)
    if has_nothing_new or _has_a_second_fault(self, input_ids, model_kwargs, generation_config):
        return stock(self, input_ids, generation_config, model_kwargs, **call)

    hit(__name__)
    unchunked = copy.copy(generation_config)
    unchunked.prefill_chunk_size = None
    is_known = self._supports_default_dynamic_cache() and (past is None or holds_only_attention(past))
    needs_one_pass = (
        has_non_token_inputs(model_kwargs)
        or cuts_only_the_ids(input_ids, model_kwargs)
        or (model_kwargs.get("position_ids") is None and _offset_misses_a_gap(self, model_kwargs.get("attention_mask")))
    )
    if is_known and is_whole and not needs_one_pass:
        if has_no_foreign_wrapper(stock) and self._valid_auto_compile_criteria(model_kwargs, generation_config):
            self = ModelProxy(self, self.get_compiled_call(generation_config.compile_config))  # Stock compiles chunks.
        for end in range(cached_length(past) + size, prompt_length(input_ids, model_kwargs), size):
            outputs = stock(
                self, input_ids[:, :end], unchunked, kwargs_for_first_tokens(input_ids, model_kwargs, end), **call
            )
            # On 5.0, the first pass creates the cache.
            model_kwargs.update({key: outputs[key] for key in CACHE_KEYS if key in outputs})
    return stock(self, input_ids, unchunked, model_kwargs, **call)


def _has_a_second_fault(model: Any, input_ids: Tensor, model_kwargs: dict[str, Any], config: Any) -> bool:
    if is_passed_but_switched_off(cache_in(model_kwargs), config.use_cache):
        return True
    if has_a_fault_of_its_own(model, model_kwargs, config, len(input_ids)) or loses_the_embeddings(
        model, input_ids, model_kwargs
    ):
        return True
    if keeps_state_in_modules(model) and input_ids.shape[1] == 1:  # A lone token goes on from that state.
        return True
    if takes_one_token_at_a_time(model) and 0 < cached_length(cache_in(model_kwargs)) < input_ids.shape[1] - 1:
        return True
    # Without chunks, stock takes embeddings for the whole prompt, and ids too unless it is told where they go.
    if gives_only_new_tokens(input_ids, model_kwargs, config) and (
        model_kwargs.get("inputs_embeds") is not None or first_uncached(input_ids, model_kwargs, config) is None
    ):
        return True
    return bool(soft_prompt_length(model)) or has_multimodal_fault(model, input_ids, model_kwargs, config)


def _stock_fails(model: Any, model_kwargs: dict[str, Any]) -> bool:
    past = cache_in(model_kwargs)
    if past is None:
        if has_an_uncounted_state(cache_in(model_kwargs, any_name=True)) and _count_of_positions(model_kwargs) != 1:
            return False  # Without chunks, that state would be lost.
        return bool(model_kwargs.get("use_cache")) and not passes_next_sequence_length(model)
    if not holds_only_attention(past):  # `recurrent-turn` handles the models that are wrong without chunks too.
        return (
            cache_batch_size(past) is not None
            and bool(cached_length(past))
            and not chunked_prefill_overwrites(model, past)
        )
    is_fed_again = cached_length(past) and not chunked_prefill_overwrites(model, past)
    return bool(is_fed_again or model_kwargs.get("inputs_embeds") is not None or not passes_next_sequence_length(model))

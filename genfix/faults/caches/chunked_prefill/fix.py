"""Stock's loop over the chunks counts from position 0, in ids, and without regard to padding.

The trigger is `prefill_chunk_size` with padding, a filled cache or embeddings, or on 5.0 to 5.2 at all. On 5.x the
patch has stock's unchunked prefill read a longer and longer start of the prompt. Upstream mended the ids in 5.21.0.
"""

import copy
from functools import partial
from typing import Any

from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.caches.filling import (
    cache_in,
    chunks_overwrite,
    counts_new_tokens,
    first_tokens,
    has_other_inputs,
    has_whole_prompt,
    holds_only_attention,
    is_dynamic,
    is_mendable,
    prompt_length,
    rows_of,
)
from genfix.faults.caches.media_faults import goes_wrong_on_its_media
from genfix.faults.hits import hit
from genfix.faults.model_state import soft_prompt_length
from genfix.faults.ownership import Stock, is_unwatched
from genfix.faults.views import StandIn


def fill_all_but_one(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """4.x. The decoding loop's first step reads whatever this leaves."""
    past, mask, config = cache_in(call), call.get("attention_mask"), call["generation_config"]
    if not holds_only_attention(past) or not is_mendable(self, config):
        return stock(self, input_ids, **call)
    # Chunks overwrite a static cache from its start, which is right.
    is_filled = is_dynamic(past) and past.get_seq_length()
    can_be_chunked = input_ids.shape[1] > 1 and call.get("inputs_embeds") is None and not is_filled
    if (can_be_chunked and (mask is None or mask.all())) or _has_a_second_fault(self, input_ids, call, config):
        return stock(self, input_ids, **call)
    hit(__name__)
    if can_be_chunked and is_unwatched(stock):
        prepare_inputs = partial(_with_positions_from_the_mask, self)
        return stock(StandIn(self, self, prepare_inputs_for_generation=prepare_inputs), input_ids, **call)
    return {name: value for name, value in call.items() if name != "generation_config"}


def _with_positions_from_the_mask(model: Any, /, *args: Any, **inputs: Any) -> Any:
    """Given none, each model's method derives them as it does without chunks."""
    return model.prepare_inputs_for_generation(*args, **{**inputs, "position_ids": None})


def prefill(
    stock: Stock, self: Any, /, input_ids: Tensor, generation_config: Any, model_kwargs: dict[str, Any], **call: Any
) -> Any:
    size = generation_config.prefill_chunk_size
    if size is None or not is_mendable(self, generation_config) or not _stock_fails(self, model_kwargs):
        return stock(self, input_ids, generation_config, model_kwargs, **call)
    if _has_a_second_fault(self, input_ids, model_kwargs, generation_config):
        return stock(self, input_ids, generation_config, model_kwargs, **call)

    hit(__name__)
    unchunked = copy.copy(generation_config)
    unchunked.prefill_chunk_size = None
    past = cache_in(model_kwargs)
    is_known = self._supports_default_dynamic_cache() and (past is None or holds_only_attention(past))
    if is_known and not has_other_inputs(model_kwargs) and has_whole_prompt(input_ids, model_kwargs, generation_config):
        if is_unwatched(stock) and self._valid_auto_compile_criteria(model_kwargs, generation_config):
            self = StandIn(self, self.get_compiled_call(generation_config.compile_config))  # as for stock's chunks
        for end in range(_cached(model_kwargs) + size, prompt_length(input_ids, model_kwargs), size):
            outputs = stock(self, input_ids[:, :end], unchunked, first_tokens(input_ids, model_kwargs, end), **call)
            model_kwargs.update({key: outputs[key] for key in CACHE_KEYS if key in outputs})  # 5.0 starts with none.
    return stock(self, input_ids, unchunked, model_kwargs, **call)


def _has_a_second_fault(model: Any, input_ids: Tensor, model_kwargs: dict[str, Any], config: Any) -> bool:
    return bool(soft_prompt_length(model)) or goes_wrong_on_its_media(model, input_ids, model_kwargs, config)


def _stock_fails(model: Any, model_kwargs: dict[str, Any]) -> bool:
    past = cache_in(model_kwargs)
    if past is None:
        return bool(model_kwargs.get("use_cache")) and not counts_new_tokens(model)
    if not holds_only_attention(past):  # `recurrent-turn` knows the models that go wrong without chunks too.
        return rows_of(past) is not None and bool(_cached(model_kwargs)) and not chunks_overwrite(model, past)
    is_fed_again = _cached(model_kwargs) and not chunks_overwrite(model, past)
    return bool(is_fed_again or model_kwargs.get("inputs_embeds") is not None or not counts_new_tokens(model))


def _cached(model_kwargs: dict[str, Any]) -> int:
    return 0 if (past := cache_in(model_kwargs)) is None else int(past.get_seq_length())

"""Stock's loop over the chunks counts from position 0, in ids, and without regard to padding.

The trigger is `prefill_chunk_size` with padding, a filled cache or embeddings, or on 5.0 to 5.2 at all. On 5.x the
patch has stock's unchunked prefill read a longer and longer start of the prompt. Upstream mended the ids in 5.21.0.
"""

import copy
from contextvars import ContextVar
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
)
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

_padded_cache: ContextVar[Any] = ContextVar("genfix_chunked_prefill", default=None)


def fill_all_but_one(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """4.x. The decoding loop's first step reads whatever this leaves."""
    past, mask = cache_in(call), call.get("attention_mask")
    if not holds_only_attention(past) or not is_mendable(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    # Chunks overwrite a static cache from its start, which is right.
    if input_ids.shape[1] < 2 or call.get("inputs_embeds") is not None or (is_dynamic(past) and past.get_seq_length()):
        hit(__name__)
        return {name: value for name, value in call.items() if name != "generation_config"}
    if mask is None or mask.all():
        return stock(self, input_ids, **call)
    hit(__name__)
    token = _padded_cache.set(past)
    try:
        return stock(self, input_ids, **call)
    finally:
        _padded_cache.reset(token)


def prepare_inputs(stock: Stock, self: Any, /, *args: Any, **call: Any) -> Any:
    if call.get("position_ids") is not None and cache_in(call) is (past := _padded_cache.get()) and past is not None:
        call["position_ids"] = None  # Stock then takes them from the mask, as it does without chunks.
    return stock(self, *args, **call)


def prefill(
    stock: Stock, self: Any, /, input_ids: Tensor, generation_config: Any, model_kwargs: dict[str, Any], **call: Any
) -> Any:
    size = generation_config.prefill_chunk_size
    if size is None or not is_mendable(self, generation_config) or not _stock_fails(self, model_kwargs):
        return stock(self, input_ids, generation_config, model_kwargs, **call)

    hit(__name__)
    unchunked = copy.copy(generation_config)
    unchunked.prefill_chunk_size = None
    can_be_cut = not has_other_inputs(model_kwargs) and self._supports_default_dynamic_cache()
    if can_be_cut and has_whole_prompt(input_ids, model_kwargs, generation_config):
        for end in range(_cached(model_kwargs) + size, prompt_length(input_ids, model_kwargs), size):
            outputs = stock(self, input_ids[:, :end], unchunked, first_tokens(input_ids, model_kwargs, end), **call)
            model_kwargs.update({key: outputs[key] for key in CACHE_KEYS if key in outputs})  # 5.0 starts with none.
    return stock(self, input_ids, unchunked, model_kwargs, **call)


def _stock_fails(model: Any, model_kwargs: dict[str, Any]) -> bool:
    past = cache_in(model_kwargs)
    if past is None:
        return bool(model_kwargs.get("use_cache")) and not counts_new_tokens(model)
    if not holds_only_attention(past):  # Without chunks, several tokens may meet a filled state wrongly too.
        return False
    is_fed_again = _cached(model_kwargs) and not chunks_overwrite(model, past)
    return bool(is_fed_again or model_kwargs.get("inputs_embeds") is not None or not counts_new_tokens(model))


def _cached(model_kwargs: dict[str, Any]) -> int:
    return 0 if (past := cache_in(model_kwargs)) is None else int(past.get_seq_length())

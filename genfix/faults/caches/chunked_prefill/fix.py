"""Stock's loop over the chunks counts from position 0, in ids, and without regard to padding.

The trigger is `prefill_chunk_size` with padding, a filled cache or embeddings, or on 5.0 to 5.2 at all. On 5.x the
patch has stock's unchunked prefill read a longer and longer start of the prompt. Upstream mended the ids in 5.21.0.
"""

import copy
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.caches.filling import (
    cache_in,
    counts_new_tokens,
    has_whole_prompt,
    holds_only_attention,
    is_dynamic,
    prompt_length,
)
from genfix.faults.ownership import Stock

_BY_TOKEN = {"attention_mask": -1, "position_ids": -1, "token_type_ids": -1, "inputs_embeds": 1}  # the tokens' axis
_padded_cache: ContextVar[Any] = ContextVar("genfix_chunked_prefill", default=None)


def fill_all_but_one(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """4.x. The decoding loop's first step reads whatever this leaves."""
    past, mask = cache_in(call), call.get("attention_mask")
    if not holds_only_attention(past) or not _is_mendable(self, call["generation_config"]):
        return stock(self, input_ids, **call)
    # Chunks overwrite a static cache from its start, which is right.
    if input_ids.shape[1] < 2 or call.get("inputs_embeds") is not None or (is_dynamic(past) and past.get_seq_length()):
        return {name: value for name, value in call.items() if name != "generation_config"}
    if mask is None or mask.all():
        return stock(self, input_ids, **call)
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
    if size is None or not _is_mendable(self, generation_config) or not _stock_fails(self, model_kwargs):
        return stock(self, input_ids, generation_config, model_kwargs, **call)

    unchunked = copy.copy(generation_config)
    unchunked.prefill_chunk_size = None
    if has_whole_prompt(input_ids, model_kwargs, generation_config) and _can_be_cut(self, model_kwargs):
        for end in range(_cached(model_kwargs) + size, prompt_length(input_ids, model_kwargs), size):
            outputs = stock(self, input_ids[:, :end], unchunked, _first_tokens(input_ids, model_kwargs, end), **call)
            model_kwargs.update({key: outputs[key] for key in CACHE_KEYS if key in outputs})  # 5.0 starts with none.
    return stock(self, input_ids, unchunked, model_kwargs, **call)


def _is_mendable(model: Any, config: Any) -> bool:
    # With other drafts, an assistant would take other random draws.
    return not (model.config.is_encoder_decoder or getattr(config, "is_assistant", False))


def _stock_fails(model: Any, model_kwargs: dict[str, Any]) -> bool:
    past = cache_in(model_kwargs)
    if past is None:
        return bool(model_kwargs.get("use_cache")) and not counts_new_tokens(model)
    if not holds_only_attention(past):  # Without chunks, several tokens may meet a filled state wrongly too.
        return False
    overwrites_it = hasattr(model, "_get_initial_cache_position") and not is_dynamic(past)
    is_fed_again = _cached(model_kwargs) and not overwrites_it
    return bool(is_fed_again or model_kwargs.get("inputs_embeds") is not None or not counts_new_tokens(model))


def _cached(model_kwargs: dict[str, Any]) -> int:
    return 0 if (past := cache_in(model_kwargs)) is None else int(past.get_seq_length())


def _can_be_cut(model: Any, model_kwargs: dict[str, Any]) -> bool:
    others = (value for name, value in model_kwargs.items() if name not in _BY_TOKEN)
    has_other_inputs = any(isinstance(value, Tensor | dict | list) for value in others)
    return not has_other_inputs and model._supports_default_dynamic_cache()


def _first_tokens(input_ids: Tensor, model_kwargs: dict[str, Any], count: int) -> dict[str, Any]:
    given = ((name, model_kwargs.get(name), axis) for name, axis in _BY_TOKEN.items())
    cut = {name: value.narrow(axis, 0, count) for name, value, axis in given if value is not None}
    if "attention_mask" not in cut:  # Stock has dropped a mask of ones, and noted its whole length.
        cut["attention_mask"] = torch.ones(len(input_ids), count, dtype=torch.long, device=input_ids.device)
    return {**model_kwargs, **cut}

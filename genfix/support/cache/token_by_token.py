"""Feeds a turn one token at a time, for a cache that cannot take several at once."""

from typing import Any

import torch
from torch import Tensor

from genfix.support.cache import reprefill
from genfix.support.cache.prompt import has_non_token_inputs, kwargs_for_first_tokens
from genfix.support.versions import has_prefill_method, is_before


def is_possible(input_ids: Tensor, call: dict[str, Any], cached: int, length: int) -> bool:
    """It takes the whole prompt as ids, with no padding or picture in the turn."""
    if call.get("synced_gpus"):  # Sharded ranks must make the same number of passes.
        return False
    if input_ids.shape[1] != length or call.get("inputs_embeds") is not None:
        return False
    mask = call.get("attention_mask")
    return not has_non_token_inputs(reprefill.model_kwargs_in(call)) and bool(mask is None or mask[:, cached:].all())


def feed_all_but_the_last(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> None:
    for end in range(cached + 1, input_ids.shape[1]):
        inputs = kwargs_for_first_tokens(input_ids, reprefill.model_kwargs_in(call), end)
        if has_prefill_method(model):
            # With `is_first_iteration`, a pure Mamba multiplies its one token by the whole attention mask.
            later = {} if is_before("5.25") else {"is_first_iteration": False}
            model._prefill(input_ids[:, :end], call["generation_config"], inputs, **later)
        else:
            inputs["cache_position"] = torch.arange(end - 1, end, device=input_ids.device)
            model(**model.prepare_inputs_for_generation(input_ids[:, :end], **inputs), return_dict=True)

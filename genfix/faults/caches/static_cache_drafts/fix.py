"""`create_causal_mask` drops the mask of a single token, unless the cache `is_compileable`.

It takes that as the sign of a cache with empty slots. But a recurrent layer is no longer compilable once assisted
decoding has made it record its past, and it stays so after the call. A hook gives the decoder of such a pass a mask
that hides the empty slots.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.empty_slots import decoder_to_mask, layer_with_empty_slots
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cache = cache_in(call)
    if getattr(cache, "is_compileable", True) or (layer := layer_with_empty_slots(self, cache)) is None:
        return stock(self, input_ids, **call)
    return _with_masks(stock, self, input_ids, call, layer)


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if (layer := layer_with_empty_slots(self, cache_in(call))) is None:
        return stock(self, input_ids, **call)
    return _with_masks(stock, self, input_ids, call, layer)


def _with_masks(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any], layer: Any) -> Any:
    if (decoder := decoder_to_mask(model)) is None:
        return stock(model, input_ids, **call)
    cache = cache_in(call)
    with changing_passes(decoder, lambda inputs: cache_in(inputs) is cache, partial(_mask_of_a_single_token, layer)):
        return stock(model, input_ids, **call)


def _mask_of_a_single_token(layer: Any, inputs: Inputs) -> Inputs:
    tokens = inputs.get("input_ids") if inputs.get("inputs_embeds") is None else inputs["inputs_embeds"]
    if tokens is None or tokens.shape[1] != 1 or inputs.get("attention_mask") is not None:
        return {}
    hit(__name__)
    # The layer counts its tokens in a tensor, so a mask of all the slots needs no value from the device. Stock also
    # drops a mask that shows only the first slot, so the clamp shows the second too. Causality hides that one.
    last_shown = torch.as_tensor(layer.get_seq_length(), device=tokens.device).clamp(min=1)
    is_shown = torch.arange(layer.max_cache_len, device=tokens.device) <= last_shown
    return {"attention_mask": is_shown.long().repeat(len(tokens), 1)}

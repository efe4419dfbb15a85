"""`Gemma2DecoderLayer.forward` applies its window as if every pass began at position 0.

A full `HybridCache` holds the last tokens, and gets the mask of the first ones. A `DynamicCache` holds all tokens, and
none is hidden. For the length of the call, a hook on each sliding layer gives it the mask of the pass's real positions.
"""

from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic
from genfix.support.cache.prompt import one_pass_misreads_the_new_tokens
from genfix.support.cache.reprefill import total_length
from genfix.support.drafts import assistant_in
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.model_state import is_compiled, is_decoder_only_main_model
from genfix.support.ownership import Stock
from genfix.support.versions import hooks_take_kwargs, is_before

# Before 4.45, nothing in an assistant's call says that it only drafts. Other drafts would take other random draws.
_assistant: ContextVar[Any] = ContextVar("genfix_sliding_window_mask", default=None)


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    token = _assistant.set(assistant_in(call))
    try:
        return _decode(stock, self, input_ids, call)
    finally:
        _assistant.reset(token)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    assistant = _assistant.get()
    if isinstance(assistant, torch.nn.Module) and self in assistant.modules():  # PEFT may have wrapped it.
        return stock(self, input_ids, **call)
    return _decode(stock, self, input_ids, call)


def _decode(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    cache, config = cache_in(call), call["generation_config"]
    if (
        model.config.model_type != "gemma2"
        or not _can_be_hooked(model)
        or not is_decoder_only_main_model(model, config)
    ):
        return stock(model, input_ids, **call)
    window, mask = model.config.sliding_window, call.get("attention_mask")
    if not window or total_length(input_ids, call) + config.max_length - input_ids.shape[1] <= window:
        return stock(model, input_ids, **call)
    # Such a call is wrong anyway, and other tokens could avoid an error of stock.
    if is_dynamic(cache) and one_pass_misreads_the_new_tokens(input_ids, call, config) and input_ids.shape[1] > 1:
        return stock(model, input_ids, **call)
    if is_dynamic(cache):
        changes = _without_earlier_tokens
    elif type(cache).__name__ == "HybridCache" and mask is not None and not mask.all():
        changes = _for_the_last_tokens
    else:
        return stock(model, input_ids, **call)
    hit(__name__)
    with ExitStack() as hooks:
        for layer in (layer for layer in model.base_model.layers if getattr(layer, "is_sliding", False)):
            hooks.enter_context(changing_passes(layer, partial(_has_a_mask_for, cache), partial(changes, layer)))
        return stock(model, input_ids, **call)


def _can_be_hooked(model: Any) -> bool:
    """A compiled pass would keep a hook after the call, or never see it."""
    return (
        is_before("4.48")
        and hooks_take_kwargs(model)
        and hasattr(model.base_model, "layers")
        and not is_compiled(model)
    )


def _has_a_mask_for(cache: Any, inputs: Inputs) -> bool:
    """Flash attention gets a mask with two axes, and applies the window itself."""
    return inputs.get("past_key_value") is cache and getattr(inputs.get("attention_mask"), "ndim", 0) == 4


def _without_earlier_tokens(layer: Any, inputs: Inputs) -> Inputs:
    """It counts the layer's own keys, and not positions, as the user may have dropped some."""
    mask, window = inputs["attention_mask"], layer.sliding_window
    held = inputs["past_key_value"].get_seq_length(layer.self_attn.layer_idx)
    if not held or held + mask.shape[-2] <= window:
        return {}
    is_too_early = mask.new_ones(mask.shape[-2:], dtype=torch.bool).tril(held - window)
    return {"attention_mask": mask.masked_fill(is_too_early, torch.finfo(mask.dtype).min)}


def _for_the_last_tokens(layer: Any, inputs: Inputs) -> Inputs:
    mask, window = inputs["attention_mask"], layer.sliding_window
    if mask.shape[-2] > 1 or mask.shape[-1] <= window:  # A prompt attends to its own keys, and not to the cache's.
        return {}
    first = (inputs["cache_position"][-1].to(mask.device) + 1 - window).clamp(min=0)
    return {"attention_mask": mask.index_select(-1, first + torch.arange(window, device=mask.device))}

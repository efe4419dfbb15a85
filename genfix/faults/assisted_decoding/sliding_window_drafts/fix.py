"""`DynamicSlidingWindowLayer.crop` raises once the window is full, so a rejected draft cannot be removed.

If a call can reach the window, the patch swaps these layers for ones that keep every token, and swaps them back at the
end. The attention mask still applies the window.
"""

from contextvars import ContextVar
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.sliding_layers import restore_sliding_layer, to_full_layer
from genfix.support.drafts import has_draft_fault
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import layer_can_record_past

_has_a_second_fault: ContextVar[bool] = ContextVar("genfix_sliding_window_drafts", default=False)


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    config, cache = call["generation_config"], cache_in(call)
    if cache is None and call.get("use_cache") is not False:
        cache = _default_cache(self)
    max_length = (config.max_length or 0) + (config.prompt_lookup_num_tokens or 0)
    sliding = _sliding_layers(cache, max_length)
    if len(input_ids) > 1 or has_draft_fault(self, input_ids, call, config, call.get("assistant_model")):
        token = _has_a_second_fault.set(True)
        try:
            return stock(self, input_ids, **call)
        finally:
            _has_a_second_fault.reset(token)
    if not sliding:
        return stock(self, input_ids, **call)
    _keep_all_keys(cache, sliding)
    if cache_in(call) is None:
        call[CACHE_KEYS[0]] = cache
    try:
        return stock(self, input_ids, **call)
    finally:
        for index, layer in sliding.items():
            restore_sliding_layer(layer, cache.layers[index])
            cache.layers[index] = layer


def prepare_cache(
    stock: Stock, self: Any, /, generation_config: Any, model_kwargs: dict[str, Any], *args: Any, **kwargs: Any
) -> Any:
    result = stock(self, generation_config, model_kwargs, *args, **kwargs)
    # An assistant keeps its cache for later drafts, so this call's `max_length` does not bound it.
    if getattr(generation_config, "is_assistant", False) and not _has_a_second_fault.get():
        _keep_all_keys(cache := cache_in(model_kwargs), _sliding_layers(cache, float("inf")))
    return result


def _default_cache(model: Any) -> Any:
    """The cache that the model would create in its first forward pass. 5.0 creates none before the loop."""
    from transformers import DynamicCache

    if model.config.is_encoder_decoder or not model._supports_default_dynamic_cache():
        return None
    text = model.config.get_text_config(decoder=True)
    has_a_window = getattr(text, "sliding_window", None) or getattr(text, "attention_chunk_size", None)
    return DynamicCache(config=text) if has_a_window else None


def _sliding_layers(cache: Any, max_length: float) -> dict[int, Any]:
    """The sliding layers by index, or none if `max_length` tokens cannot fill a window."""
    if not is_dynamic(cache):
        return {}
    sliding = {index: layer for index, layer in enumerate(cache.layers) if layer.is_sliding}
    # A layer that can record its past has upstream's fix.
    if not sliding or any(layer_can_record_past(layer) for layer in sliding.values()):
        return {}
    return sliding if min(layer.sliding_window for layer in sliding.values()) <= max_length else {}


def _keep_all_keys(cache: Any, sliding: dict[int, Any]) -> None:
    for index, layer in sliding.items():
        hit(__name__)
        cache.layers[index] = to_full_layer(layer)

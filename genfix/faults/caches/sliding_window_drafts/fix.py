"""A layer with a window drops its oldest keys, so it cannot take a rejected draft back (upstream report 48280).

The trigger is a draft that can reach the window. The attention mask keeps the window, whatever the cache holds.
"""

from typing import Any

from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.caches.filling import cache_in, gives_only_new_tokens, is_dynamic
from genfix.faults.caches.media_faults import goes_wrong_on_its_media
from genfix.faults.caches.windows import refill_window, without_window
from genfix.faults.hits import hit
from genfix.faults.model_state import soft_prompt_length
from genfix.faults.ownership import Stock


def decode_with_drafts(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    config, cache = call["generation_config"], cache_in(call)
    if cache is None and call.get("use_cache") is not False:
        cache = _as_the_model_would_make(self)
    reach = (config.max_length or 0) + (config.prompt_lookup_num_tokens or 0)
    windowed = _windowed_layers(cache, reach)
    if len(input_ids) > 1 or not windowed or not _is_sound(self, input_ids, call):
        return stock(self, input_ids, **call)
    _keep_all_keys(cache, windowed)
    if cache_in(call) is None:
        call[CACHE_KEYS[0]] = cache
    try:
        return stock(self, input_ids, **call)
    finally:
        for index, layer in windowed.items():
            refill_window(layer, cache.layers[index])
            cache.layers[index] = layer


def prepare_cache(
    stock: Stock, self: Any, /, generation_config: Any, model_kwargs: dict[str, Any], *args: Any, **kwargs: Any
) -> Any:
    result = stock(self, generation_config, model_kwargs, *args, **kwargs)
    if getattr(generation_config, "is_assistant", False):  # Its cache outlives this draft, whose length says nothing.
        _keep_all_keys(cache := cache_in(model_kwargs), _windowed_layers(cache, float("inf")))
    return result


def _as_the_model_would_make(model: Any) -> Any:
    """5.0 to 5.2 leave that to the model's first pass."""
    from transformers import DynamicCache

    if model.config.is_encoder_decoder or not model._supports_default_dynamic_cache():
        return None
    text = model.config.get_text_config(decoder=True)
    has_a_window = getattr(text, "sliding_window", None) or getattr(text, "attention_chunk_size", None)
    return DynamicCache(config=text) if has_a_window else None


def _is_sound(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Otherwise stock's error stands before a second fault. Drafts, for one, need the whole prompt."""
    config = call["generation_config"]
    if soft_prompt_length(model) or gives_only_new_tokens(input_ids, call, config):
        return False
    return not goes_wrong_on_its_media(model, input_ids, call, config)


def _windowed_layers(cache: Any, reach: float) -> dict[int, Any]:
    """By index, the layers with a window, if the text can reach one."""
    if not is_dynamic(cache):
        return {}
    windowed = {index: layer for index, layer in enumerate(cache.layers) if layer.is_sliding}
    # Where a layer can record its past, upstream has mended the fault.
    if not windowed or any(hasattr(layer, "record_past") for layer in windowed.values()):
        return {}
    return windowed if min(layer.sliding_window for layer in windowed.values()) <= reach else {}


def _keep_all_keys(cache: Any, windowed: dict[int, Any]) -> None:
    for index, layer in windowed.items():
        hit(__name__)
        cache.layers[index] = without_window(layer)

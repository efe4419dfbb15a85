"""With `use_cache=False`, the loops feed the whole text at each step, but still pass on a cache that the caller gave.

The attention layers append to any cache that they get. The patch switches `use_cache` on in the call's own config.
"""

from typing import Any

from genfix.support.cache.cache_state import cache_in, is_quantized
from genfix.support.cache.prompt import mask_length, positions_start_at
from genfix.support.hits import hit
from genfix.support.model_state import has_rotary_positions, soft_prompt_length
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.ownership import Stock
from genfix.support.recurrent_models import is_recurrent


def prepare_cache(stock: Stock, self: Any, /, **call: Any) -> Any:
    config = call["generation_config"]
    if config.use_cache is False and _would_be_filled_twice(self, config, call["model_kwargs"]):
        hit(__name__)
        config.use_cache = True
    return stock(self, **call)


def _would_be_filled_twice(model: Any, config: Any, model_kwargs: dict[str, Any]) -> bool:
    cache = cache_in(model_kwargs)
    if not (type(cache).__name__ == "DynamicCache" or is_quantized(cache)) or config.max_new_tokens == 1:
        return False
    if model.config.is_encoder_decoder or placeholder_ids(model) or is_recurrent(model):
        return False
    if model.training and model.is_gradient_checkpointing:  # Its layers then drop any cache.
        return False
    if (cached := cache.get_seq_length()) and not _is_the_whole_prompt(config, model_kwargs, cached):
        return False
    if cached and soft_prompt_length(model):
        return False
    # Older models, which have no rotary positions, may ignore a DynamicCache, and are then right.
    uses_it = has_rotary_positions(model.config) or (is_quantized(cache) and _has_causal_attention(model))
    return uses_it and not getattr(config, "prefill_chunk_size", 0)


def _has_causal_attention(model: Any) -> bool:
    return any(getattr(part, "is_causal", False) for part in model.modules())


def _is_the_whole_prompt(config: Any, model_kwargs: dict[str, Any], cached: int) -> bool:
    """The method does not get the ids. Stock has added their number to `max_new_tokens` by now."""
    length = config.max_length - (config.max_new_tokens or config.max_length)
    if positions_start_at(model_kwargs, cached) and model_kwargs["position_ids"].max() >= length:
        return False
    return bool(cached < length and mask_length(model_kwargs, config) in (None, length))

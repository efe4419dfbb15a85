"""Explains the error of a model that needs a `HybridCache` past its window, and has a `DynamicCache`."""

from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic
from genfix.support.hits import hit
from genfix.support.model_state import needs_a_hybrid_cache, text_config_of
from genfix.support.ownership import Stock
from genfix.support.versions import is_within


def raises_past_the_window(model: Any, cache: Any, config: Any) -> bool:
    return is_within("4.48", "4.53") and needs_a_hybrid_cache(model, config.max_length or 0) and is_dynamic(cache)


def decode_with_an_explained_error(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """The call may end before the window, so it is not refused at its start."""
    try:
        return stock(model, input_ids, **call)
    except RuntimeError as error:
        window = text_config_of(model).sliding_window
        if "must match the" not in str(error) or cache_in(call).get_seq_length() <= window:
            raise
        hit(__name__)
        raise ValueError(
            f"on this release, a {model.config.model_type} model cannot pass its window of {window} tokens with a "
            'DynamicCache; use cache_implementation="hybrid", also in a GenerationConfig of your own'
        ) from error

"""`_get_initial_cache_position` means to keep the caller's `cache_position`, but tests the tensor's truth.

The patch keeps it for a text model, if it runs from the end of the cache to the end of the attention mask.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.hits import hit
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.ownership import Stock


def get_initial_cache_position(stock: Stock, self: Any, /, **call: Any) -> Any:
    model_kwargs = call["model_kwargs"]
    positions = model_kwargs.get("cache_position")
    if not isinstance(positions, Tensor) or positions.numel() < 2 or not _follows_the_cache(self, model_kwargs):
        return stock(self, **call)
    hit(__name__)
    return model_kwargs


def _follows_the_cache(model: Any, model_kwargs: dict[str, Any]) -> bool:
    cache, mask = cache_in(model_kwargs), model_kwargs.get("attention_mask")
    if type(cache).__name__ not in ("DynamicCache", "StaticCache") or mask is None or placeholder_ids(model):
        return False
    return bool(model_kwargs["cache_position"].tolist() == list(range(int(cache.get_seq_length()), mask.shape[-1])))

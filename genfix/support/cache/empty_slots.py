"""Tells whether drafts would make a model attend to the empty slots of its static cache."""

from typing import Any

from genfix.support.model_state import is_compiled, text_config_of
from genfix.support.switched_on import is_on


def layer_with_empty_slots(model: Any, cache: Any) -> Any:
    """A layer of full attention, if it lies beside one that can record its past and the model may drop its mask."""
    if type(cache).__name__ != "StaticCache" or text_config_of(model)._attn_implementation != "sdpa":
        return None
    layers = getattr(cache, "layers", ())
    if not any(hasattr(layer, "record_past") for layer in layers) or is_compiled(model):  # A graph keeps its mask.
        return None
    return next((layer for layer in layers if hasattr(layer, "max_cache_len") and not layer.is_sliding), None)


def drafts_see_empty_slots(model: Any, cache: Any) -> bool:
    return layer_with_empty_slots(model, cache) is not None and not is_on("static-cache-drafts")

"""Tells whether drafts would make a model attend to the empty slots of its static cache."""

from typing import Any

from genfix.support.cache.cache_state import is_static
from genfix.support.model_state import is_compiled, text_config_of
from genfix.support.ownership import is_transformers_own
from genfix.support.switched_on import is_on


def layer_with_empty_slots(model: Any, cache: Any) -> Any:
    """A layer of full attention, if it lies beside one that can record its past and the model may drop its mask."""
    if not is_static(cache) or text_config_of(model)._attn_implementation != "sdpa":
        return None
    layers = getattr(cache, "layers", ())
    if not any(hasattr(layer, "record_past") for layer in layers):
        return None
    return next((layer for layer in layers if hasattr(layer, "max_cache_len") and not layer.is_sliding), None)


def decoder_to_mask(model: Any) -> Any:
    """The module that makes the masks, unless a graph or someone else's code would see a hook's changes to it."""
    decoder = model.get_decoder()
    forward = vars(decoder).get("_old_forward", decoder.forward)  # Accelerate's wrapper only moves the arguments.
    return decoder if is_transformers_own(forward) and not is_compiled(model) else None


def drafts_misread_a_static_cache(model: Any, cache: Any) -> bool:
    layers = getattr(cache, "layers", ()) if is_static(cache) else ()
    if any(hasattr(layer, "record_past") and getattr(layer, "is_sliding", False) for layer in layers):
        return True  # A layer with both a state and a window, as Inkling's, is wrong even without drafts.
    if layer_with_empty_slots(model, cache) is None:
        return False
    return not is_on("static-cache-drafts") or decoder_to_mask(model) is None

"""For a static cache, `prepare_inputs_for_generation` builds a causal mask before the model can build its own.

PaliGemma's prompt (4.x) and Gemma 3's pictures (4.52 and 4.53) then no longer attend both ways. The patch passes the
caller's mask to the first pass. Where a model has layers that a static cache cannot serve, it explains stock's error.
"""

from contextlib import ExitStack
from functools import partial
from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from genfix.support.cache.cache_state import cache_in
from genfix.support.explained_errors import explaining_errors
from genfix.support.forward_hooks import changing_the_first_pass
from genfix.support.hits import hit
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    cross_attention_layers,
    takes_an_attention_mask,
    text_config_of,
)
from genfix.support.multimodal.inputs import block_types_in, placeholder_ids
from genfix.support.ownership import Stock
from genfix.support.versions import is_before, is_within


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    cache = cache_in(call)
    if type(cache).__name__ not in ("StaticCache", "HybridCache") or not placeholder_ids(self):
        return stock(self, input_ids, **call)
    with ExitStack() as hooks:
        if _loses_its_mask(self, cache, call):
            hit(__name__)
            changes = _inputs_of_the_mask(self, cache, call)
            hooks.enter_context(changing_the_first_pass(self, cache, lambda _: changes))
        if type(cache).__name__ == "StaticCache":
            hooks.enter_context(explaining_errors(__name__, partial(_lack_of_support, self, call)))
        return stock(self, input_ids, **call)


def _loses_its_mask(model: Any, cache: Any, call: dict[str, Any]) -> bool:
    if not is_before("5.0") or call.get("attention_mask") is None or not takes_an_attention_mask(model):
        return False
    is_static = type(cache).__name__ == "StaticCache"
    if attends_to_the_whole_prompt(model):  # With sliding layers, it builds its own mask anyway.
        attends_both_ways = is_static and not any(getattr(cache, "is_sliding", ()))
    else:
        has_the_fault = is_within("4.52" if is_static else "4.53", "4.54")
        attends_both_ways = has_the_fault and bool((types := block_types_in(model, call)) and call[types].any())
    return attends_both_ways and not cache.get_seq_length()


def _inputs_of_the_mask(model: Any, cache: Any, call: dict[str, Any]) -> dict[str, Any]:
    inputs = {"attention_mask": call["attention_mask"]}
    if not is_before("4.53") and not attends_to_the_whole_prompt(model):  # It reads a type for each slot.
        types = call["token_type_ids"]
        inputs["token_type_ids"] = pad(types, (0, max(cache.max_cache_len - types.shape[1], 0)))
    return inputs


def _lack_of_support(model: Any, call: dict[str, Any]) -> str | None:
    layers = _layers_without_support(model, call)
    return layers and f"a static cache cannot serve {layers}; use the default cache"


def _layers_without_support(model: Any, call: dict[str, Any]) -> str | None:
    text = text_config_of(model)
    if cross_attention_layers(model) and is_before("5.18"):
        return "layers that attend to a picture"
    if "linear_attention" in (getattr(text, "layer_types", None) or ()) and is_before("5.13"):
        return "layers of linear attention"
    window = getattr(text, "sliding_window", None)
    lacks_the_window = is_before("4.53") and getattr(text, "cache_implementation", None) == "hybrid"
    if window and (lacks_the_window or block_types_in(model, call)) and window < call["generation_config"].max_length:
        return f"a text that is longer than the sliding window of {window}"
    return None

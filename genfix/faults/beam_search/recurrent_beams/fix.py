"""`_beam_search` reorders only `past_key_values`, so a recurrent state elsewhere does not follow the beams.

Mamba's state is in `cache_params` (up to 5.12), and RecurrentGemma's is on its modules. LFM2's cache raises when it is
reordered (on 4.x), and `MiniMaxCache.reorder_cache` skips the linear attention layers.
"""

from typing import Any

from torch import Tensor

from genfix.support.beams import BeamParents
from genfix.support.hits import hit
from genfix.support.model_state import keeps_state_in_modules
from genfix.support.ownership import Stock, has_no_foreign_wrapper
from genfix.support.proxies import ModelProxy
from genfix.support.versions import is_before

_MAMBAS = ("mamba", "mamba2", "falcon_mamba")
_STATES_ON_MODULES = frozenset(("conv1d_state", "recurrent_states", "key_states", "value_states"))
_STATES_IN_CACHE = ("conv_states", "ssm_states", "conv_cache", "key_cache", "value_cache")


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    kind = self.config.model_type
    is_misnamed = (kind in _MAMBAS and is_before("5.13")) or (kind.startswith("lfm2") and is_before("5.0"))
    if not (is_misnamed or keeps_state_in_modules(self)) or call.get("use_cache") is False:
        return stock(self, input_ids, **call)
    hit(__name__)
    if not has_no_foreign_wrapper(stock):  # That wrapper must see the real model, so the search runs without a cache.
        if call.get("inputs_embeds") is None:  # Without a cache, embeddings would be lost after the first step.
            call = {name: value for name, value in call.items() if not _is_an_empty_cache(value)} | {"use_cache": False}
        return stock(self, input_ids, **call)
    return stock(_with_reordered_state(self, call["generation_config"].num_beams), input_ids, **call)


def _is_an_empty_cache(value: Any) -> bool:
    if not hasattr(value, "reorder_cache") or not hasattr(value, "layers"):
        return False
    return not any(getattr(state, "ndim", 0) > 1 for layer in value.layers for state in vars(layer).values())


def reorder_linear_layers(stock: Stock, self: Any, /, beam_idx: Tensor) -> Any:
    before = list(self.linear_cache)
    result = stock(self, beam_idx)
    for index, state in enumerate(before):
        if isinstance(state, Tensor) and self.linear_cache[index] is state:
            hit(__name__)
            self.linear_cache[index] = state.index_select(0, beam_idx.to(state.device))
    return result


def _with_reordered_state(model: Any, beams: int) -> ModelProxy:
    """A proxy of the model, which reorders the recurrent state before each step of stock's loop."""
    parents = BeamParents(beams)
    stateful_modules = list(model.modules()) if keeps_state_in_modules(model) else []

    def prefill(input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        parents.of(input_ids)  # `_prefill` prepares its inputs on the real model, so the first step is recorded here.
        return model._prefill(input_ids, *args, **kwargs)

    def prepare_inputs(input_ids: Tensor, **inputs: Any) -> Any:
        if (rows := parents.of(input_ids)) is not None:
            if inputs.get("cache_params") is not None:
                _reorder_cache(inputs["cache_params"], rows)
            for module in stateful_modules:
                for name in _STATES_ON_MODULES.intersection(vars(module)):
                    if (state := getattr(module, name)) is not None:
                        setattr(module, name, state.index_select(0, rows.to(state.device)))
        return model.prepare_inputs_for_generation(input_ids, **inputs)

    return ModelProxy(
        model, model, _prefill=prefill, prepare_inputs_for_generation=prepare_inputs, _reorder_cache=_reorder_cache
    )


def _reorder_cache(cache: Any, rows: Tensor) -> Any:
    """Reorders a Mamba's cache. Stock also calls it, as the proxy's method, for LFM2's `past_key_values`."""
    if getattr(cache, "layers", None):
        cache.reorder_cache(rows)
        return cache
    # Each attribute is a dict of tensors, a list of them, or one tensor with the layers on its first axis.
    for layers in (getattr(cache, name, ()) for name in _STATES_IN_CACHE):
        for state in layers.values() if isinstance(layers, dict) else layers:
            if state.numel():
                state.copy_(state.index_select(0, rows.to(state.device)))
    return cache

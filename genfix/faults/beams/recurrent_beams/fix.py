"""Beam search reorders only a cache that is called `past_key_values` (upstream reports 29730 and 46612).

The trigger is a Mamba, whose cache has another name, or LFM2; upstream mended those in 5.13.0. MiniMax's cache does not
reorder its linear layers, and RecurrentGemma keeps its state outside the cache.
"""

from typing import Any

from torch import Tensor

from genfix.faults.beams.parents import Parents
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.model_state import keeps_its_state_in_its_layers
from genfix.faults.ownership import Stock, is_unwatched

_MAMBAS = ("mamba", "mamba2", "falcon_mamba")
_IN_THE_LAYERS = frozenset(("conv1d_state", "recurrent_states", "key_states", "value_states"))
_BY_LAYER = ("conv_states", "ssm_states", "conv_cache", "key_cache", "value_cache")


def search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    kind = self.config.model_type
    is_misnamed = (kind in _MAMBAS and is_before("5.13")) or (kind.startswith("lfm2") and is_before("5.0"))
    if not (is_misnamed or keeps_its_state_in_its_layers(self)) or call.get("use_cache") is False:
        return stock(self, input_ids, **call)
    hit(__name__)
    if not is_unwatched(stock):
        if call.get("inputs_embeds") is None:  # Without a cache, embeddings would be lost after the first step.
            call = {name: value for name, value in call.items() if not _is_an_empty_cache(value)} | {"use_cache": False}
        return stock(self, input_ids, **call)
    return stock(_Following(self, call["generation_config"].num_beams), input_ids, **call)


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


class _Following:
    """What stock's loop, and nobody else, gets for the model."""

    def __init__(self, model: Any, beams: int) -> None:
        self._model = model
        self._parents = Parents(beams)
        self._stateful_layers = list(model.modules()) if keeps_its_state_in_its_layers(model) else []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, **inputs: Any) -> Any:
        return self._model(**inputs)

    def _prefill(self, input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        self._parents.of(input_ids)
        return self._model._prefill(input_ids, *args, **kwargs)

    def prepare_inputs_for_generation(self, input_ids: Tensor, **inputs: Any) -> Any:
        if (rows := self._parents.of(input_ids)) is not None:
            if inputs.get("cache_params") is not None:
                self._reorder_cache(inputs["cache_params"], rows)
            for layer in self._stateful_layers:
                for name in _IN_THE_LAYERS.intersection(vars(layer)):
                    if (state := getattr(layer, name)) is not None:
                        setattr(layer, name, state.index_select(0, rows.to(state.device)))
        return self._model.prepare_inputs_for_generation(input_ids, **inputs)

    def _reorder_cache(self, cache: Any, rows: Tensor) -> Any:
        """Stock calls it too, for `past_key_values`."""
        if getattr(cache, "layers", None):
            cache.reorder_cache(rows)
            return cache
        for layers in (getattr(cache, name, ()) for name in _BY_LAYER):
            for state in layers.values() if isinstance(layers, dict) else layers:  # or views of one tensor
                if state.numel():
                    state.copy_(state.index_select(0, rows.to(state.device)))
        return cache

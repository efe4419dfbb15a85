"""`Cache.reorder_cache` reorders the few newest tokens of a quantized cache, and not the quantized ones before them.

A quantized tensor cannot be indexed by row, and quantizing it again would lose more at each step. So the patch keeps
the order, and applies it whenever `update` has dequantized. The order is dropped once `update` quantizes afresh.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_quantized
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.prompt_faults import loop_has_a_second_fault
from genfix.support.versions import quantized_layer_follows_beams

_ORDERS = "_beam_orders"  # By layer, which quantized row each beam has. It is on the object that dequantizes.
_cache_left_to_stock: ContextVar[Any] = ContextVar("genfix_quantized_beams", default=None)


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """Stock raises on a cache of quantized layers, and that error must stay where it hides a second fault."""
    cache = cache_in(call)
    if not getattr(cache, "layers", None) or not is_quantized(cache):
        return stock(self, input_ids, **call)
    token = _cache_left_to_stock.set(cache if loop_has_a_second_fault(self, input_ids, call) else None)
    try:
        return stock(self, input_ids, **call)
    finally:
        _cache_left_to_stock.reset(token)


def reorder_cache(stock: Stock, self: Any, /, beam_idx: Tensor) -> Any:
    """The quantized tokens are on the cache up to 4.53, on its processor on 4.54 and 4.55, and then on its layers."""
    layers = getattr(self, "layers", None)
    if layers is None and hasattr(self, "_quantized_key_cache"):
        return _reorder_on_the_cache(self, beam_idx)
    if layers and _are_quantized(layers) and self is not _cache_left_to_stock.get():
        return _reorder_on_the_layers(layers, beam_idx)
    if hasattr(processor := vars(self).get("cache_processor"), "_quantized_keys"):
        hit(__name__)
        _note_order(processor, len(processor._quantized_keys), beam_idx)
    return stock(self, beam_idx)


def _reorder_on_the_cache(cache: Any, beam_idx: Tensor) -> None:
    hit(__name__)
    for states in (cache.key_cache, cache.value_cache):
        states[:] = [_reordered(one, beam_idx) for one in states]
    _note_order(cache, len(cache._quantized_key_cache), beam_idx)


def _reorder_on_the_layers(layers: list[Any], beam_idx: Tensor) -> None:
    hit(__name__)
    for layer in layers:
        if hasattr(layer, "_quantized_keys"):
            layer.keys, layer.values = _reordered(layer.keys, beam_idx), _reordered(layer.values, beam_idx)
            _note_order(layer, 1, beam_idx)


def update_cache(stock: Stock, self: Any, /, **call: Any) -> Any:
    index = call["layer_idx"]
    return _in_order(self, index, partial(stock, self, **call), lambda: self._quantized_key_cache[index])


def update_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    index = call["layer_idx"]
    return _in_order(self, index, partial(stock, self, **call), lambda: self._quantized_keys[index])


def update_layer(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _in_order(self, 0, partial(stock, self, *args, **kwargs), lambda: self._quantized_keys)


def _are_quantized(layers: list[Any]) -> bool:
    has_the_fault = hasattr(layers[0], "_quantized_keys") and not quantized_layer_follows_beams(layers[0])
    return has_the_fault and all(type(layer) is type(layers[0]) for layer in layers)


def _reordered(states: Tensor, order: Tensor) -> Tensor:
    return states.index_select(0, order.to(states.device)) if states.numel() else states


def _note_order(owner: Any, layer_count: int, beam_idx: Tensor) -> None:
    orders = vars(owner).setdefault(_ORDERS, {})
    for index in range(layer_count):
        orders[index] = _reordered(orders[index], beam_idx) if index in orders else beam_idx.clone()


def _in_order(owner: Any, index: int, update: Callable[[], Any], quantized: Callable[[], Any]) -> Any:
    order = vars(owner).get(_ORDERS, {}).get(index)
    if order is None:
        return update()
    before, dequantize = quantized(), owner._dequantize
    owner._dequantize = lambda states: _reordered(dequantize(states), order)
    try:
        return update()
    finally:
        del owner._dequantize
        if quantized() is not before:
            del vars(owner)[_ORDERS][index]

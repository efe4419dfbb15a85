"""`DeepseekV4HCACache` inherits a `reorder_cache` that knows only `keys` and `values`.

The states of its compressor and its indexer are in dicts, and stay in their rows. `DeepseekV4CSACache` is a subclass.

The user's code may reorder them too, at any time before the next pass. So the patch only notes the order. At the
layer's next `update`, it reorders each state that is still as the model wrote it.
"""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from genfix.support.compilation import is_compiling
from genfix.support.hits import hit
from genfix.support.ownership import Stock

_STATES = ("buffer_kv", "buffer_gate", "compressed_kv", "overlap_kv", "overlap_gate")


@dataclass
class _LastPass:
    written: list[tuple[Callable[[], Tensor | None], int | None]]  # A weak reference to each state, and its version.
    rows: int
    order: Tensor | None = None


# It is not on the layer, so that a cache keeps its size and its pickle.
_by_layer: weakref.WeakKeyDictionary[Any, _LastPass] = weakref.WeakKeyDictionary()


def update_compressor_states(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It makes the last write of each pass."""
    result = stock(self, *args, **kwargs)
    if not is_compiling():
        states = [by_part[part] for by_part, part in _places(self)]
        _by_layer[self] = _LastPass([(weakref.ref(state), _version_of(state)) for state in states], len(result))
    return result


def reorder_cache(stock: Stock, self: Any, /, beam_idx: Tensor) -> Any:
    if not is_compiling() and (last := _take_last_pass(self)):
        order = beam_idx.clone() if last.order is None else last.order[beam_idx.to(last.order.device)]
        _by_layer[self] = _LastPass(last.written, len(order), order)
    return stock(self, beam_idx)


def update(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_compiling() and (last := _take_last_pass(self)) and last.order is not None:
        for by_part, part in _places(self):
            state, version = by_part[part], _version_of(by_part[part])
            if any(written() is state and version == its_version for written, its_version in last.written):
                hit(__name__)
                by_part[part] = state.index_select(0, last.order.to(state.device))
    return stock(self, *args, **kwargs)


def _take_last_pass(layer: Any) -> _LastPass | None:
    """None if another method has changed the number of rows. It does so for the keys alone, in an unknown order."""
    last = _by_layer.pop(layer, None)
    return last if last and layer.keys is not None and len(layer.keys) == last.rows else None


def _version_of(state: Tensor) -> int | None:
    """How often it has been changed in place. torch does not count that in inference mode."""
    return None if state.is_inference() else state._version


def _places(layer: Any) -> Iterator[tuple[dict[str, Any], str]]:
    for by_part in (getattr(layer, name, {}) for name in _STATES):
        yield from ((by_part, part) for part, state in by_part.items() if state is not None)

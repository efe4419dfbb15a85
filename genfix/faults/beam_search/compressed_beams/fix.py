"""`DeepseekV4HCACache` inherits a `reorder_cache` that knows only `keys` and `values`.

The states of its compressor and its indexer are in dicts, and stay in their rows. `DeepseekV4CSACache` is a subclass.

The user's code may reorder them too, at any time before the next pass. So the patch only notes the order. At the
layer's next `update`, it reorders each state that is still the one that the model wrote.
"""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from genfix.support.compilation import is_compiling
from genfix.support.hits import hit
from genfix.support.ownership import Stock

_STATES = ("buffer_kv", "buffer_gate", "compressed_kv", "overlap_kv", "overlap_gate")
_WRITTEN, _ORDER = "_written_states", "_beam_order"  # Both are on the layer, from one pass to the next.


def update_compressor_states(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """It makes the last write of each pass."""
    result = stock(self, *args, **kwargs)
    vars(self)[_WRITTEN] = [(by_part[part], _edit_count(by_part[part])) for by_part, part in _places(self)]
    return result


def reorder_cache(stock: Stock, self: Any, /, beam_idx: Tensor) -> Any:
    written, earlier = vars(self).get(_WRITTEN), vars(self).pop(_ORDER, None)
    # The layer's other methods change the number of rows of the keys alone. No order can then be followed.
    if written and len(self.keys) == len(written[0][0] if earlier is None else earlier):
        vars(self)[_ORDER] = beam_idx.clone() if earlier is None else earlier[beam_idx.to(earlier.device)]
    else:
        vars(self).pop(_WRITTEN, None)
    return stock(self, beam_idx)


def update(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    written, order = vars(self).pop(_WRITTEN, ()), vars(self).pop(_ORDER, None)
    if order is not None and len(order) == len(self.keys):
        for by_part, part in _places(self):
            if any(by_part[part] is state and count in (None, _edit_count(state)) for state, count in written):
                hit(__name__)
                by_part[part] = by_part[part].index_select(0, order.to(by_part[part].device))
    return stock(self, *args, **kwargs)


def _edit_count(state: Tensor) -> int | None:
    """How often it has been changed in place. torch does not count that in inference mode or in compiled code."""
    return None if is_compiling() or state.is_inference() else state._version


def _places(layer: Any) -> Iterator[tuple[dict[str, Any], str]]:
    for by_part in (getattr(layer, name, {}) for name in _STATES):
        yield from ((by_part, part) for part, state in by_part.items() if state is not None)

"""`DeepseekV4HCACache` inherits a `reorder_cache` that knows only `keys` and `values`.

The states of its compressor and its indexer are in dicts, and stay in their rows. `DeepseekV4CSACache` is a subclass.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock, is_transformers_own

_STATES = ("buffer_kv", "buffer_gate", "compressed_kv", "overlap_kv", "overlap_gate")


def reorder_cache(stock: Stock, self: Any, /, beam_idx: Tensor) -> Any:
    result = stock(self, beam_idx)
    if not is_transformers_own(self.reorder_cache):  # An override may reorder them too, before or after this.
        return result
    hit(__name__)
    for by_part in (getattr(self, name, {}) for name in _STATES):
        for part, state in by_part.items():
            if state is not None:
                by_part[part] = state.index_select(0, beam_idx.to(state.device))
    return result

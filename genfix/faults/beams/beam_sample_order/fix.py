"""Beam sampling leaves its candidates in the order drawn, but only the first `num_beams` may finish.

A finished best candidate that was drawn late is dropped. Upstream mended it in 5.24.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def draw_continuations(stock: Stock, self: Any, /, **call: Any) -> Any:
    result = stock(self, **call)
    if not call["do_sample"]:
        return result
    hit(__name__)
    scores, sequences, beam_indices = result
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    return scores, *(rows.gather(1, order[:, :, None].expand_as(rows)) for rows in (sequences, beam_indices))

"""`_get_top_k_continuations` leaves sampled candidates in the order drawn, but only the first `num_beams` may finish.

So the best finished candidate is dropped if it was drawn late. The patch sorts them by score.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def get_top_k_continuations(stock: Stock, self: Any, /, **call: Any) -> Any:
    result = stock(self, **call)
    if not call["do_sample"]:
        return result
    hit(__name__)
    scores, sequences, beam_indices = result
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    return scores, *(rows.gather(1, order[:, :, None].expand_as(rows)) for rows in (sequences, beam_indices))

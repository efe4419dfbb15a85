"""`_get_top_k_continuations` leaves sampled candidates in the order drawn, but only the first `num_beams` may finish.

So the best finished candidate is dropped if it was drawn late. The patch sorts them by score.
"""

from contextvars import ContextVar
from typing import Any

from torch import Tensor

from genfix.support.compilation import is_compiling
from genfix.support.default_processors import is_guided
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.switched_on import is_on
from genfix.support.versions import is_before

_keeps_stocks_order: ContextVar[bool] = ContextVar("genfix_beam_sample_order", default=False)


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    config = call["generation_config"]
    # Without `guidance-rows`, guidance is right from the third token on only while no beam changes its row.
    misguides = is_guided(config) and not is_on("guidance-rows") and config.max_length > input_ids.shape[1] + 2
    # Without `encoder-penalty-rows`, only the first row gets its penalty, and stock's beams may all come from that.
    has_a_penalty = config.encoder_repetition_penalty not in (None, 1) and input_ids.shape[1] > 0
    mispenalizes = has_a_penalty and is_before("5.19") and not is_on("encoder-penalty-rows")
    # An assistant's beams only draft, and other drafts would take other random draws.
    token = _keeps_stocks_order.set(misguides or mispenalizes or getattr(config, "is_assistant", False))
    try:
        return stock(self, input_ids, **call)
    finally:
        _keeps_stocks_order.reset(token)


def get_top_k_continuations(stock: Stock, self: Any, /, **call: Any) -> Any:
    result = stock(self, **call)
    if not call["do_sample"] or (not is_compiling() and _keeps_stocks_order.get()):
        return result
    hit(__name__)
    scores, sequences, beam_indices = result
    scores, order = scores.sort(dim=1, descending=True, stable=True)
    return scores, *(rows.gather(1, order[:, :, None].expand_as(rows)) for rows in (sequences, beam_indices))

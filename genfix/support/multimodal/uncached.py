"""Runs a decoding loop so that its first pass gets exactly the pictures, videos and sounds that are not cached."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache import reprefill
from genfix.support.cache.cache_state import cache_in, is_dynamic
from genfix.support.forward_hooks import Inputs, changing_the_first_pass
from genfix.support.multimodal.second_faults import mixes_up_the_rows
from genfix.support.multimodal.subclass_edits import without_undoing_edits
from genfix.support.multimodal.turns import Given, Turn
from genfix.support.ownership import Stock
from genfix.support.versions import has_drafts


def decode_with_new_media(
    stock: Stock,
    model: Any,
    input_ids: Tensor,
    call: dict[str, Any],
    turn: Turn,
    restored: Inputs,
    on_change: Callable[[], None],
) -> Any:
    """`restored` has the arguments that stock would drop from the first pass.

    Where it is not certain which items the call has, the model decides: it raises on a wrong number of features, before
    it writes to the cache. The next reading is then tried, and the last is to read the whole prompt again.
    """
    cache = cache_in(call)
    cached = int(cache.get_seq_length())

    def decode(changes: Inputs) -> Any:
        if not changes:
            return stock(model, input_ids, **call)
        on_change()
        unchunked = dict(call)
        reprefill.disable_chunked_prefill(unchunked)
        with changing_the_first_pass(model, cache, without_undoing_edits(model, call, changes)):
            return stock(model, input_ids, **unchunked)

    def read_again() -> Any:
        on_change()
        return reprefill.decode_from_the_start(stock, model, input_ids, call)

    readings: list[Callable[[], Any]] = [partial(decode, restored)]
    is_unknown = Given.UNKNOWN in turn.given.values()
    if turn.without_cached:
        readings.insert(is_unknown, partial(decode, restored | turn.without_cached))
    if is_unknown and is_dynamic(cache) and not mixes_up_the_rows(model, input_ids, call, call["generation_config"], 0):
        readings.append(read_again)
    # A second try would put sharded ranks out of step, and would repeat a round of drafts.
    is_repeatable = not (call.get("synced_gpus") or has_drafts(call))
    errors = []
    for reading in readings if is_repeatable else readings[:1]:
        try:
            return reading()
        except (IndexError, RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, torch.cuda.OutOfMemoryError) or int(cache.get_seq_length()) != cached:
                raise
            errors.append(error)
        except UnboundLocalError:  # Aria raises this on one token beside a picture, after it has written to the cache.
            if not (is_repeatable and readings[-1] is read_again):
                raise
            return read_again()
    raise errors[0]

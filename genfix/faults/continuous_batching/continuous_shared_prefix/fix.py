"""`Scheduler._process_candidates` counts the keys that a request reads before it looks for the request's prefix.

So the count leaves out each prefix that is found in that step. The count decides how much of the attention mask is
reset, and how wide a padded batch is. The patch counts again afterwards.

The batch can also outgrow its buffers. So the patch lets `_allocate_blocks_if_needed`, which comes after the match,
refuse a request that does not fit. Any batch that fits stays stock's, and so do its random draws.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


@dataclass
class _Batch:
    is_padded: bool
    cached_keys: int = 0
    new_keys: int = 0


_batch: ContextVar[_Batch | None] = ContextVar("genfix_shared_prefix", default=None)


def prepare_next_batch(stock: Stock, self: Any, /) -> Any:
    token = _batch.set(_Batch(self._pad_inputs) if self.cache.use_prefix_sharing else None)
    try:
        return stock(self)
    finally:
        _batch.reset(token)


def process_candidates(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = stock(self, *args, **kwargs)
    if (batch := _batch.get()) is None or batch.cached_keys <= result[-1]:
        return result
    hit(__name__)
    return (*result[:-1], batch.cached_keys)


def allocate_blocks_if_needed(stock: Stock, self: Any, /, state: Any, len_next_tokens: int) -> Any:
    if (batch := _batch.get()) is None:
        return stock(self, state, len_next_tokens)
    # A request that will fork leaves the last token of its prompt for the next step.
    fed = min(len_next_tokens, len(state.remaining_prefill_tokens) - 1) if state.num_children else len_next_tokens
    cached_keys, new_keys = batch.cached_keys + state.current_len(), batch.new_keys + fed
    # The buffers have room for the whole cache and one batch of new tokens. Padding keeps the two parts apart.
    spare = 0 if batch.is_padded else self.cache.max_batch_tokens - new_keys
    if cached_keys > self.cache.num_pages + spare:
        hit(__name__)
        return False  # The request keeps its prefix, and waits for a later step.
    if is_allocated := stock(self, state, len_next_tokens):
        batch.cached_keys, batch.new_keys = cached_keys, new_keys
    return is_allocated

"""`Scheduler._process_candidates` counts the keys that a request reads before it looks for the request's prefix.

So the count leaves out each prefix that is found in that step. The count decides how much of the attention mask is
reset, how wide a padded batch is, and whether the batch fits the buffer of read indices. The patch counts again in
`_allocate_blocks_if_needed`, which comes after the match and has the last word on whether a request runs.
"""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


@dataclass
class _CacheReads:
    budget: int
    count: int = 0


_reads: ContextVar[_CacheReads | None] = ContextVar("genfix_cache_reads", default=None)


def process_candidates(stock: Stock, self: Any, /, **call: Any) -> Any:
    if not (self.waiting_requests and self.cache.use_prefix_sharing):
        return stock(self, **call)
    reads = _CacheReads(call["cache_budget"])
    token = _reads.set(reads)
    try:
        result = stock(self, **call)
    finally:
        _reads.reset(token)
    if len(result) != 5:  # Only a scheduler that returns the count can miscount.
        return result
    scheduled, *others, max_kv_read = result
    read = sum(request.state.current_len() for request in scheduled)
    if read <= max_kv_read:
        return result
    hit(__name__)
    return (scheduled, *others, read)


def allocate_blocks_if_needed(stock: Stock, self: Any, /, state: Any, **call: Any) -> Any:
    if (reads := _reads.get()) is None:
        return stock(self, state, **call)
    if reads.count and reads.count + state.current_len() > reads.budget:
        hit(__name__)
        return False  # The request keeps its prefix, and waits for a later step.
    if is_allocated := stock(self, state, **call):
        reads.count += state.current_len()
    return is_allocated

"""`SlidingAttentionCacheAllocator` keeps a ring of one slot for each token of the window, and misplaces its start.

It reads from the oldest token, which has left the window, and so misses the newest. Of a chunk that is longer than the
window, it writes the end where the start belongs. Each start follows from `past_length`, so the patch shifts that. The
indices are lists on the host, and their number stays the same.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def get_read_indices(stock: Stock, self: Any, request_id: str, past_length: int, query_length: int) -> Any:
    if past_length >= self.sliding_window:
        hit(__name__)
        past_length += 1
    return stock(self, request_id, past_length, query_length)


def get_write_indices(stock: Stock, self: Any, request_id: str, past_length: int, query_length: int) -> Any:
    if query_length > self.sliding_window:
        hit(__name__)
        past_length += query_length - self.sliding_window
    return stock(self, request_id, past_length, query_length)

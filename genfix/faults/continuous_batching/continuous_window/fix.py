"""`SlidingAttentionCacheAllocator` keeps a ring of one slot for each token of the window, and misplaces its start.

It reads from the oldest token, which has left the window, and so misses the newest. Of a chunk that is longer than the
window, it writes the end where the start belongs. Each start follows from `past_length`, so the patch shifts that. The
indices are lists on the host, and their number stays the same.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def get_read_indices(stock: Stock, self: Any, request_id: str, past_length: int, query_length: int) -> Any:
    window = self.sliding_window
    if past_length >= window:
        if not hasattr(self, "_reads_too_early"):  # A fork may have the fix, so each allocator is asked once.
            self._reads_too_early = stock(self, request_id, window, 1)[0] == stock(self, request_id, window - 1, 1)[0]
        if self._reads_too_early:
            hit(__name__)
            past_length += 1
    return stock(self, request_id, past_length, query_length)


def get_write_indices(stock: Stock, self: Any, request_id: str, past_length: int, query_length: int) -> Any:
    window = self.sliding_window
    if query_length > window:
        if not hasattr(self, "_writes_too_early"):
            self._writes_too_early = stock(self, request_id, 0, window + 1)[1] == stock(self, request_id, 0, window)[0]
        if self._writes_too_early:
            hit(__name__)
            past_length += query_length - window
    return stock(self, request_id, past_length, query_length)

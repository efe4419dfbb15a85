"""Whisper's `_find_longest_common_sequence` lines up two chunks by their tokens alone, even where it has their times.

The patch lines them up again, with tokens that are equal only at about the same time. It takes that result if its times
run forwards and stock's do not.
"""

from itertools import pairwise
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_SAME_TIME = 1.0  # In seconds. Two chunks time one word a little differently.


class _TimedToken:
    def __init__(self, token: int, start: float) -> None:
        self.token, self._start = token, start

    def __eq__(self, other: Any) -> bool:
        return bool(self.token == other.token and abs(self._start - other._start) <= _SAME_TIME)

    def __hash__(self) -> int:
        return hash(self.token)


def merge(stock: Stock, sequences: Any, token_timestamp_sequences: Any = None) -> Any:
    result, times = stock(sequences, token_timestamp_sequences), token_timestamp_sequences
    if not times or len(sequences) < 2 or list(map(len, times)) != list(map(len, sequences)):
        return result
    timed = [
        [_TimedToken(token, start) for token, (start, _) in zip(*chunk, strict=True)]
        for chunk in zip(sequences, times, strict=True)
    ]
    merged, spans = stock(timed, times)
    tokens = [one.token for one in merged]
    if tokens == result[0] or _goes_back(spans) or not _goes_back(result[1]):
        return result
    hit(__name__)
    return tokens, spans


def _goes_back(spans: Any) -> bool:
    return any(later[0] < earlier[0] - _SAME_TIME for earlier, later in pairwise(spans))

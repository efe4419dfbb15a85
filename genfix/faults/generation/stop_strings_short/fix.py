"""Stock sizes its table by the most places inside a stop string at which one token fits, and there may be none.

That is the trigger (upstream report 31435).
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

_NO_PLACE = -1  # what stock fills its table with


def find_overlaps(stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
    inside, at_the_end = found = stock(*args, **kwargs)
    if any(inside.values()):
        return found
    hit(__name__)
    return {string: {0: [_NO_PLACE]} for string in inside}, at_the_end

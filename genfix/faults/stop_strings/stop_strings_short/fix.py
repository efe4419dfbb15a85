"""`StopStringCriteria` sizes its table with `max` over the positions where a token fits inside a stop string.

For a short string there may be none. The patch then adds one position that matches nothing.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_NO_PLACE = -1  # Stock fills its table with this.


def get_matching_positions(stock: Stock, /, *args: Any, **kwargs: Any) -> Any:
    inside, at_the_end = found = stock(*args, **kwargs)
    if any(inside.values()):
        return found
    hit(__name__)
    return {string: {0: [_NO_PLACE]} for string in inside}, at_the_end

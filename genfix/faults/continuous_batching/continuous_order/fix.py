"""`generate_batch` fills its dict as requests finish. On 5.0, `add_requests` sorts the prompts before it numbers them.

The patch numbers them first. They still arrive sorted, which lets them share their prefixes.
"""

import re
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def generate_batch(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    results = stock(self, *args, **kwargs)
    if type(results) is not dict or len(results) < 2:
        return results
    places = {name: re.fullmatch(r"req_(\d+)(?:__child#(\d+))?", str(name)) for name in results}
    # A request's further samples come before it, as they do from 5.1.
    ranks = {name: (int(place[1]), float(place[2] or "inf")) for name, place in places.items() if place}
    if len(ranks) < len(results):
        return results
    hit(__name__)
    return {name: results[name] for name in sorted(ranks, key=ranks.__getitem__)}


def add_requests(stock: Stock, self: Any, /, inputs: Any, **options: Any) -> Any:
    if not self._use_prefix_sharing or not isinstance(inputs, list | tuple) or len(inputs) < 2:
        return stock(self, inputs, **options)
    hit(__name__)
    with self._request_lock:
        first = self._request_counter
        self._request_counter += len(inputs)
    for number in sorted(range(len(inputs)), key=inputs.__getitem__, reverse=True):
        self.add_request(inputs[number], request_id=f"req_{first + number}", **options)
    return None

"""`preprocess` pops what it reads.

The trigger is a dict. Upstream mended it for audio classification only (report 35740).
"""

import copy
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    if isinstance(inputs, dict):
        hit(__name__)
        inputs = copy.copy(inputs)
    return stock(self, inputs, **params)

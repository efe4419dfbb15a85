"""The pipeline casts its inputs to the model's dtype, which tokens neither take nor need (upstream report 48683).

The trigger is a `dtype` alone, at which stock raises. Upstream mended it in 5.18.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def move(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs.keys() != {"dtype"}:
        return stock(self, *args, **kwargs)
    hit(__name__)
    return self

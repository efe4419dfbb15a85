"""Lets a patch put a cache's layers back as they were."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def snapshot(value: Any) -> Callable[[], Any]:
    """Returns a function that restores the present contents of `value`, in place.

    `crop` and `update` replace the states, but change containers and counters in place. Those must stay the same
    objects: a dict may be a `defaultdict`, and compiled code holds the address of a counter.
    """
    parts = {key: snapshot(part) for key, part in value.items()} if isinstance(value, dict) else {}
    is_a_counter = isinstance(value, Tensor) and value.dim() <= 1
    contents = value.clone() if is_a_counter else list(value) if isinstance(value, list) else None

    def restore() -> Any:
        if isinstance(value, dict):
            value.clear()
            value.update({key: part() for key, part in parts.items()})
        elif isinstance(value, list):
            value[:] = contents or ()
        elif isinstance(contents, Tensor) and not torch.equal(value, contents):
            value.copy_(contents)
        return value

    return restore

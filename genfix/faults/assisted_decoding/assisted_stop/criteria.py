"""Looks at the memory of a user's stopping criterion. With drafts there is one row, so a tracker has one entry."""

from itertools import islice
from typing import Any

from torch import Tensor

from genfix.support.proxies import shallow_replace


def is_stocks_criterion(criterion: Any) -> bool:
    return type(criterion).__module__.startswith("transformers.")


def attributes_of(criterion: Any) -> list[Any]:
    """Enough to see a flag or a counter change, also in a container with an entry for each row."""
    return [_mark_of(value) for value in getattr(criterion, "__dict__", {}).values()]


def _mark_of(value: Any) -> Any:
    if isinstance(value, list | set | dict):
        return len(value), *map(id, islice(value.values() if isinstance(value, dict) else value, 1))
    if isinstance(value, Tensor) and not value.is_inference():
        return id(value), value._version
    return id(value)


def with_its_own_memory(criterion: Any) -> Any:
    """A copy that may be shown a draft, or the criterion itself if it needs no copy or cannot have one."""
    from transformers import StoppingCriteria

    is_plain = isinstance(criterion, StoppingCriteria) and not getattr(criterion, "__slots__", ())
    if is_stocks_criterion(criterion) or not is_plain or hasattr(criterion, "__del__"):
        return criterion
    return shallow_replace(criterion, **{name: _copy_of(value) for name, value in vars(criterion).items()})


def _copy_of(value: Any) -> Any:
    if type(value) in (list, set, dict):
        return value.copy()
    return value.clone() if isinstance(value, Tensor) and value.numel() == 1 else value

"""Tells a user's stopping criterion from stock's, and copies it."""

from collections import deque
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.memory import has_only_attributes, kinds_without_a_memory
from genfix.support.proxies import shallow_replace


def is_stocks_criterion(criterion: Any) -> bool:
    """A `StoppingCriteriaList` can stand in another, and hold the user's."""
    return type(criterion).__module__.startswith("transformers.") and not isinstance(criterion, list)


def independent_copy(criterion: Any) -> Any:
    """A copy that may be shown a draft, or None if it might share something that changes, such as a request."""
    from transformers import StoppingCriteria

    if not isinstance(criterion, StoppingCriteria) or hasattr(criterion, "__del__"):
        return None
    if not has_only_attributes(criterion) or not all(map(_can_be_copied, vars(criterion).values())):
        return None
    return shallow_replace(criterion, **{name: _copy_of(value) for name, value in vars(criterion).items()})


def _can_be_copied(value: Any) -> bool:
    if type(value) in (list, set, dict, deque):
        return all(map(_is_only_read, list(value.values() if isinstance(value, dict) else value)))
    return _is_only_read(value)


def _is_only_read(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return all(map(_is_only_read, value))
    return isinstance(value, (*kinds_without_a_memory(), Tensor))


def _copy_of(value: Any) -> Any:
    if type(value) is list:
        return [item.clone() if isinstance(item, Tensor) else item for item in value]
    if type(value) is dict:
        return {key: item.clone() if isinstance(item, Tensor) else item for key, item in value.items()}
    if type(value) in (set, deque):
        return value.copy()
    return value.clone() if isinstance(value, Tensor) else value

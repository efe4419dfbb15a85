"""Tells a user's stopping criterion from stock's, and copies it."""

from collections import deque
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.memory import (
    MOST_VALUES,
    Memory,
    kinds_without_a_memory,
    shared_by_its_class,
)
from genfix.support.proxies import shallow_replace

# A copy is made in each round, so a criterion with a large table answers by itself.
_MOST_ELEMENTS = 10_000


def is_stocks_criterion(criterion: Any) -> bool:
    """A `StoppingCriteriaList` can stand in another, and hold the user's."""
    return type(criterion).__module__.startswith("transformers.") and not isinstance(criterion, list)


def independent_copy(criterion: Any) -> Any:
    """A copy that may be shown a draft, or None if it might share something that changes, such as a request."""
    from transformers import StoppingCriteria

    kind = type(criterion)
    # Slots, and a base class such as `list`, make an object larger than one that has only attributes.
    if not issubclass(kind, StoppingCriteria) or hasattr(kind, "__del__") or kind.__basicsize__ > Memory.__basicsize__:
        return None
    if not all(map(_is_constant, shared_by_its_class(criterion))):
        return None
    attributes = dict(vars(criterion))
    if not all(map(_can_be_copied, attributes.values())):
        return None
    return shallow_replace(criterion, **{name: _copy_of(value) for name, value in attributes.items()})


def _can_be_copied(value: Any) -> bool:
    if type(value) in (list, set, dict, deque):
        items = value.values() if type(value) is dict else value
        return len(items) <= MOST_VALUES and all(map(_is_copied_whole, list(items)))
    return _is_copied_whole(value)


def _is_copied_whole(value: Any) -> bool:
    return value.numel() <= _MOST_ELEMENTS if issubclass(type(value), Tensor) else _is_constant(value)


def _is_constant(value: Any) -> bool:
    if type(value) in (tuple, frozenset):
        return len(value) <= MOST_VALUES and all(map(_is_constant, value))
    return issubclass(type(value), kinds_without_a_memory())


def _copy_of(value: Any) -> Any:
    """Another thread may write to a container, so it is copied in one step before it is read."""
    if type(value) is list:
        return [_copy_of(item) for item in value.copy()]
    if type(value) is dict:
        return {key: _copy_of(item) for key, item in value.copy().items()}
    if type(value) in (set, deque):
        return value.copy()
    return value.clone() if issubclass(type(value), Tensor) else value

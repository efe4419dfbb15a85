"""Tells a user's stopping criterion from stock's, and copies it."""

from collections import deque
from types import FunctionType
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.memory import (
    MOST_VALUES,
    kinds_without_a_memory,
    shared_by_its_class,
    variables_of,
)
from genfix.support.proxies import shallow_replace

# A copy is made in each round, so a criterion with a large table answers by itself.
_MOST_ELEMENTS, _DEEPEST = 10_000, 3


def is_stocks_criterion(criterion: Any) -> bool:
    """A `StoppingCriteriaList` can stand in another, and hold the user's."""
    return str(type(criterion).__module__).startswith("transformers.") and not isinstance(criterion, list)


def independent_copy(criterion: Any) -> Any:
    """A copy that may be shown a draft, or None if it might share something that changes, such as a request."""
    from transformers import StoppingCriteria

    kind = type(criterion)
    if not issubclass(kind, StoppingCriteria) or hasattr(kind, "__del__"):
        return None
    # Slots, and a base class such as `list`, make an object larger than one that has only attributes.
    if kind.__basicsize__ > StoppingCriteria.__basicsize__:
        return None
    if not all(map(_is_constant, shared_by_its_class(criterion))):
        return None
    attributes = dict(vars(criterion))
    if not all(map(_can_be_copied, attributes.values())):
        return None
    return shallow_replace(criterion, **{name: _copy_of(value) for name, value in attributes.items()})


def _can_be_copied(value: Any, depth: int = _DEEPEST) -> bool:
    if type(value) in (list, dict) and depth:
        items = value.values() if type(value) is dict else value
        return len(value) <= MOST_VALUES and all(_can_be_copied(item, depth - 1) for item in list(items))
    if type(value) in (set, deque):
        return len(value) <= MOST_VALUES and all(_is_constant(item, depth=0) for item in list(value))
    return value.numel() <= _MOST_ELEMENTS if issubclass(type(value), Tensor) else _is_constant(value, depth=0)


def _is_constant(value: Any, depth: int = _DEEPEST) -> bool:
    """Whether nothing can be written to it, or by it. With no `depth` left, no function counts as constant."""
    if type(value) in (tuple, frozenset):
        return len(value) <= MOST_VALUES and all(_is_constant(item, depth) for item in value)
    if type(value) is FunctionType and depth:
        return "print" not in value.__code__.co_names and all(
            _is_constant(one, depth - 1) for one in variables_of(value)
        )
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

"""Looks at the memory of a user's stopping criterion. With drafts there is one row, so a tracker has one entry."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import FunctionType, MethodType
from typing import Any

from torch import Tensor

from genfix.support.proxies import shallow_replace

_CONSTANTS = (type(None), bool, int, float, str, bytes, re.Pattern)


def is_stocks_criterion(criterion: Any) -> bool:
    return type(criterion).__module__.startswith("transformers.")


def memory_of(criterion: Any) -> list[Any]:
    """Enough to see a flag or a counter change, also in a container with an entry for each row."""
    return [_mark_of(value) for value in _values_kept_by(criterion)]


def _values_kept_by(criterion: Any) -> Iterator[Any]:
    owner = criterion.__self__ if isinstance(criterion, MethodType) else criterion
    yield from list(getattr(owner, "__dict__", {}).values())
    for cell in (criterion.__closure__ or ()) if isinstance(criterion, FunctionType) else ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents


def _mark_of(value: Any) -> Any:
    if isinstance(value, list | set | dict):
        return len(value), *map(id, islice(value.values() if isinstance(value, dict) else value, 1))
    if isinstance(value, Tensor) and not value.is_inference():
        return id(value), value._version
    return id(value)


def independent_copy(criterion: Any) -> Any:
    """A copy that may be shown a draft, or None if it might share something that changes, such as a queue."""
    from transformers import StoppingCriteria

    if not isinstance(criterion, StoppingCriteria) or hasattr(criterion, "__del__"):
        return None
    has_hidden_state = type(criterion).__basicsize__ != StoppingCriteria.__basicsize__  # Slots, or a base such as list.
    if has_hidden_state or not all(map(_can_be_copied, vars(criterion).values())):
        return None
    return shallow_replace(criterion, **{name: _copy_of(value) for name, value in vars(criterion).items()})


def _can_be_copied(value: Any) -> bool:
    if type(value) in (list, set, dict):
        return all(map(_is_only_read, list(value.values() if isinstance(value, dict) else value)))
    return _is_only_read(value)


def _is_only_read(value: Any) -> bool:
    from transformers import PreTrainedTokenizerBase

    if type(value) in (tuple, frozenset):
        return all(map(_is_only_read, value))
    return isinstance(value, (*_CONSTANTS, Tensor, PreTrainedTokenizerBase))


def _copy_of(value: Any) -> Any:
    if type(value) in (list, set, dict):
        return value.copy()
    return value.clone() if isinstance(value, Tensor) and value.numel() == 1 else value

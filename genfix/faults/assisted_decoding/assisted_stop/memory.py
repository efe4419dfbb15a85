"""Tells whether a call has changed a user's stopping criterion, or anything that it holds."""

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from logging import Logger
from operator import is_
from threading import Lock, RLock
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch
from torch import Tensor

# The walk runs in each round, and a request object may lead to a whole server.
_MOST_VALUES = 500


class Memory:
    """What a criterion holds now. One that cannot be read whole counts as changed by any call."""

    def __init__(self, criterion: Any) -> None:
        self._criterion, self._before = criterion, _read(criterion)

    def has_changed(self) -> bool:
        if self._before is None or (now := _read(self._criterion)) is None:
            return True
        (values, counts), (values_now, counts_now) = self._before, now
        return counts != counts_now or not all(map(is_, values, values_now))


@cache
def kinds_without_a_memory() -> tuple[type, ...]:
    from transformers import PreTrainedTokenizerBase, ProcessorMixin

    constants = (type(None), int, float, str, bytes, re.Pattern, Enum, torch.device, torch.dtype)
    return (*constants, PreTrainedTokenizerBase, ProcessorMixin)


def has_only_attributes(value: Any) -> bool:
    """False for slots, and for a base class with a state of its own, such as `list` or `StringIO`."""
    return hasattr(value, "__dict__") and type(value).__basicsize__ <= Memory.__basicsize__


def _read(criterion: Any) -> tuple[list[Any], list[int]] | None:
    """Each value that it leads to, with the number of parts of each holder and of writes to each tensor."""
    values, counts, seen = [criterion], [], set()
    left_out = (*kinds_without_a_memory(), type, ModuleType, Logger, type(Lock()), type(RLock()), torch.nn.Module)
    for value in values:  # The list grows as the walk goes on.
        if (isinstance(value, left_out) and value is not criterion) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, Tensor) and not value.is_inference():
            counts.append(value._version)
            continue
        if (parts := _parts_of(value)) is None or len(values) + len(parts) > _MOST_VALUES:
            return None
        counts.append(len(parts))
        values += parts
    return values, counts


def _parts_of(value: Any) -> list[Any] | None:
    if isinstance(value, FunctionType):
        return [*_variables_of(value), *(value.__defaults__ or ()), *vars(value).values()]
    if isinstance(value, MethodType | BuiltinFunctionType):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, *value.args, *value.keywords.values()]
    attributes = list(getattr(value, "__dict__", {}).values())
    if isinstance(value, dict):
        return [*value, *value.values(), *attributes] if len(value) <= _MOST_VALUES else None
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [*value, *attributes] if len(value) <= _MOST_VALUES else None
    return attributes if isinstance(value, SimpleNamespace) or has_only_attributes(value) else None


def _variables_of(function: FunctionType) -> Iterable[Any]:
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            yield cell.cell_contents

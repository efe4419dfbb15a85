"""Tells whether a call has changed a user's stopping criterion, or anything that it holds.

It runs none of the user's code, so it asks for `type(value)`: `isinstance` and `getattr` would load a lazy proxy.
"""

import re
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from io import BytesIO, StringIO
from itertools import count, islice
from logging import Logger
from operator import is_
from queue import SimpleQueue
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import torch
from numpy import ndarray
from torch import Tensor

# The walk runs in each round, and a request object may lead to a whole server. The nearest values come first.
MOST_VALUES, _MOST_ITEMS = 500, 32


class Memory:
    """What a criterion holds now, as far as it can be read."""

    def __init__(self, criterion: Any) -> None:
        self._criterion = criterion
        self._values, self._marks = _read(criterion)

    def has_changed(self) -> bool:
        values, marks = _read(self._criterion)
        return marks != self._marks or not all(map(is_, values, self._values))


@cache
def kinds_without_a_memory() -> tuple[type, ...]:
    from transformers import PreTrainedTokenizerBase, ProcessorMixin

    constants = (type(None), int, float, str, bytes, re.Pattern, Enum, torch.device, torch.dtype)
    return (*constants, type, ModuleType, Logger, PreTrainedTokenizerBase, ProcessorMixin)


def shared_by_its_class(criterion: Any) -> list[Any]:
    """The attributes of the user's classes, with the methods that a call may run."""
    shared = []
    for kind in type(criterion).__mro__:
        if str(kind.__module__).partition(".")[0] not in ("transformers", "torch", "abc", "builtins"):
            for name, member in vars(kind).items():
                is_special = name != "__call__" and name.startswith(("__", "_abc_"))
                if not is_special and (type(member) is FunctionType or not hasattr(type(member), "__get__")):
                    shared.append(member)
    return shared


def variables_of(function: FunctionType) -> list[Any]:
    """What it names outside itself. For a module, that includes the data that it names there, such as `sys.stdout`."""
    if function.__globals__.get("__name__") == "torch.utils._contextlib":  # As `torch.no_grad()` wraps it.
        return [vars(function).get("__wrapped__")]
    names = function.__code__.co_names
    variables = [
        *(function.__defaults__ or ()),
        *(function.__globals__[name] for name in names if name in function.__globals__),
    ]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # The variable has no value yet.
            variables.append(cell.cell_contents)
    modules = [vars(value) for value in variables if type(value) is ModuleType]
    return variables + [one[name] for one in modules for name in names if name in one and not callable(one[name])]


def _read(criterion: Any) -> tuple[list[Any], list[Any]]:
    """The values that it leads to, and for each a mark that a change in place would alter."""
    from transformers import PreTrainedModel

    values, marks, seen = [criterion, *shared_by_its_class(criterion)], list[Any](), set()
    left_out = (*kinds_without_a_memory(), PreTrainedModel)
    for value in islice(values, MOST_VALUES):  # The list grows as the walk goes on.
        if not issubclass(type(value), left_out) and id(value) not in seen:
            seen.add(id(value))
            with suppress(Exception):  # It may be closed, count no writes, or be resized by another thread.
                parts = [*_attributes_of(value), *_parts_of(value)]
                values += parts
                marks += len(parts), _mark_of(value)
    return values, marks


def _mark_of(value: Any) -> Any:
    kind = type(value)
    if issubclass(kind, Tensor):
        return value._version
    if kind is ndarray:
        return value.flat[:_MOST_ITEMS].tobytes()
    if kind in (StringIO, BytesIO):
        return value.tell()
    if kind is SimpleQueue:
        return value.qsize()
    if kind is count:
        return repr(value)
    base = _container_class_of(value)
    return base and base.__len__(value)


def _container_class_of(value: Any) -> Any:
    return next((base for base in (dict, list, tuple, deque, set, bytearray) if issubclass(type(value), base)), None)


def _parts_of(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is FunctionType:
        return variables_of(value)
    if kind is MethodType:
        return value.__self__, value.__func__
    if kind is BuiltinFunctionType:
        return (value.__self__,)
    if kind is partial:
        return value.func, *value.args, *value.keywords.values()
    if (base := _container_class_of(value)) is None:
        return ()
    return islice(dict.values(value) if base is dict else base.__iter__(value), _MOST_ITEMS)


def _attributes_of(value: Any) -> Iterable[Any]:
    if issubclass(type(value), threading.local):
        yield from list(threading.local.__getattribute__(value, "__dict__").values())
        return
    for kind in type(value).__mro__:
        members = vars(kind)
        if type(members.get("__getattr__")) is MethodDescriptorType:
            return  # A proxy that is written in C passes on even the question for its `__dict__`.
        if type(members.get("__dict__")) in (GetSetDescriptorType, MemberDescriptorType):
            yield from list(members["__dict__"].__get__(value).values())
        for member in members.values() if "__slots__" in members else ():
            with suppress(AttributeError):  # The slot has no value yet.
                yield from [member.__get__(value)] if type(member) is MemberDescriptorType else ()

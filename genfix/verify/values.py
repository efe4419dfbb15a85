"""Compares and shows what a user's function returns."""

import hashlib
import json
import math
import operator
import pickle
import re
import sys
from collections.abc import Iterator, Mapping, Set
from dataclasses import is_dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any


def are_equal(first: Any, second: Any, _open: frozenset[tuple[int, int]] = frozenset()) -> bool:
    """By value, through containers, tensors, arrays and plain objects. NaN equals NaN."""
    if first is second or (pair := (id(first), id(second))) in _open:
        return True
    if type(first) is not type(second):
        return False
    if isinstance(first, BaseException):
        return str(first) == str(second)
    if _is_array(first):
        if (first.shape, first.dtype) != (second.shape, second.dtype):
            return False
        if first.dtype == object:
            return are_equal(first.tolist(), second.tolist())
        return bool(((first == second) | ((first != first) & (second != second))).all())
    if isinstance(first, Mapping):
        return first.keys() == second.keys() and all(are_equal(first[k], second[k], _open | {pair}) for k in first)
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(
            are_equal(*both, _open | {pair}) for both in zip(first, second, strict=True)
        )
    if attributes := _plain_attributes(first):
        return are_equal(attributes, _attributes(second), _open | {pair})
    if hasattr(first, "equals"):  # pandas compares with this method.
        return bool(first.equals(second))
    return bool(first == second or (first != first and second != second))


def fingerprint(value: Any) -> str:
    """A digest by which two processes can compare values, as `are_equal` does within one."""
    return hashlib.sha256(repr(_contents(value, ())).encode()).hexdigest()


def with_iterators_read(value: Any, _open: tuple[int, ...] = ()) -> Any:
    """The value with a list for each iterator in it. Read later, an iterator would run under other patches."""
    if id(value) in _open:
        return value
    read = partial(with_iterators_read, _open=(*_open, id(value)))
    if isinstance(value, Iterator):
        return list(map(read, value))
    if isinstance(value, list | tuple):
        items = list(map(read, value))
        if all(map(operator.is_, items, value)):
            return value
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    is_a_record = is_dataclass(value) or isinstance(value, SimpleNamespace)
    parts = value if isinstance(value, dict) else getattr(value, "__dict__", {}) if is_a_record else {}
    for key, part in list(parts.items()):
        if (items := read(part)) is not part:
            parts[key] = items
    return value


def _contents(value: Any, open_ids: tuple[int, ...]) -> Any:
    if id(value) in open_ids:
        return "a cycle"
    contents = partial(_contents, open_ids=(*open_ids, id(value)))
    found: Any
    if isinstance(value, BaseException | str | int | float | None):
        found = str(value)
    elif _is_array(value):
        found = (
            tuple(value.shape),
            str(value.dtype),
            contents(value.tolist()) if value.dtype == object else value.tolist(),
        )
    elif isinstance(value, Mapping | Set):
        found = sorted(repr(contents(item)) for item in (value.items() if isinstance(value, Mapping) else value))
    elif isinstance(value, list | tuple):
        found = list(map(contents, value))
    elif attributes := _plain_attributes(value):
        found = contents(attributes)
    else:  # The `repr` of an image or a table has an address, or leaves contents out.
        try:
            found = pickle.dumps(value)
        except Exception:
            found = repr(value)
    return type(value).__qualname__, found


def as_json(value: Any) -> Any:
    if _is_array(value):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return (
        value if is_plain else re.sub(r" at 0x[0-9A-Fa-f]+", "", _described(value))
    )  # An address differs in each run.


def _described(value: Any) -> str:
    has_a_repr = getattr(value.__repr__, "__objclass__", None) is not object
    return repr(value) if has_a_repr else f"{type(value).__name__}({_attributes(value)})"


def hidden_contents(value: Any) -> str | None:
    """A fingerprint of the objects that `as_json` only describes, because a `repr` may leave contents out."""
    if isinstance(value, Mapping | list | tuple):
        found = [
            digest
            for part in (value.values() if isinstance(value, Mapping) else value)
            if (digest := hidden_contents(part))
        ]
        return fingerprint(found) if found else None
    return None if _is_array(value) or isinstance(value, str | int | float | None) else fingerprint(value)


def shown(json_value: Any) -> str:
    return json_value if isinstance(json_value, str) else json.dumps(json_value, ensure_ascii=False)


def _is_array(value: Any) -> bool:
    kinds = (("torch", "Tensor"), ("numpy", "ndarray"), ("numpy", "number"))
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def _plain_attributes(value: Any) -> dict[str, Any]:
    """The attributes of an object that is compared by them, because it is a dataclass or has no `__eq__` of its own."""
    is_plain = is_dataclass(value) or getattr(value.__eq__, "__objclass__", None) in (object, SimpleNamespace)
    return _attributes(value) if is_plain else {}


def _attributes(value: Any) -> dict[str, Any]:
    slots = (name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()))
    return {
        **{name: getattr(value, name, None) for name in slots if name != "__weakref__"},
        **getattr(value, "__dict__", {}),
    }

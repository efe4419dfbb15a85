"""Compares and shows what a user's function returns."""

import math
import sys
from collections.abc import Mapping
from dataclasses import is_dataclass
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
    if (is_dataclass(first) or getattr(first.__eq__, "__objclass__", None) in (object, SimpleNamespace)) and (
        attributes := _attributes(first)
    ):
        return are_equal(attributes, _attributes(second), _open | {pair})
    if hasattr(first, "equals"):  # pandas
        return bool(first.equals(second))
    return bool(first == second or (first != first and second != second))


def as_json(value: Any) -> Any:
    if _is_array(value):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): as_json(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else repr(value)


def _is_array(value: Any) -> bool:
    kinds = (("torch", "Tensor"), ("numpy", "ndarray"), ("numpy", "number"))
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in kinds)


def _attributes(value: Any) -> dict[str, Any]:
    slots = (name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ()))
    return {
        **{name: getattr(value, name, None) for name in slots if name != "__weakref__"},
        **getattr(value, "__dict__", {}),
    }

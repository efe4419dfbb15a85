"""Checks that a target has the parameters that its wrapper relies on."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def positional_names(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(p.name for p in inspect.signature(function).parameters.values() if p.kind in _POSITIONAL)


def mismatch(method: Callable[..., Any], wrapper: Callable[..., Any], uses: tuple[str, ...]) -> str | None:
    """What keeps `wrapper` from standing in for `method`, or None if it fits."""
    try:
        offered = inspect.signature(method).parameters
    except (TypeError, ValueError):
        return "it is not a function"
    expected = positional_names(wrapper)[1:]  # the first is the wrapped function
    if missing := [name for name in (*expected, *uses) if name not in offered]:
        return f"it has no parameter {missing[0]!r}"
    if positional_names(method)[: len(expected)] != expected:
        return f"its parameters do not begin with {', '.join(expected)}"
    passes_the_rest = any(p.kind not in _POSITIONAL for p in inspect.signature(wrapper).parameters.values())
    if not passes_the_rest and (extra := [name for name in offered if name not in expected]):
        return f"it has an unknown parameter {extra[0]!r}"
    return None

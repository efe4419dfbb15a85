"""Finds the parameters of a target, and checks that it has those that its wrapper relies on."""

import ast
import inspect
import sys
from collections.abc import Callable
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from genfix.support.ownership import is_transformers_own

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_OPEN_ENDED = {Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD}


def positional_names(signature: Signature) -> tuple[str, ...]:
    return tuple(p.name for p in signature.parameters.values() if p.kind in _POSITIONAL)


def kinds(signature: Signature) -> set[Any]:
    return {parameter.kind for parameter in signature.parameters.values()}


def signature_behind(function: Callable[..., Any], visible: Signature, owner: Any, attribute: str) -> Signature:
    """A wrapper made without `functools.wraps` hides the signature. The module's source still has it."""
    if is_transformers_own(inspect.unwrap(function)) or (declared := _declared(owner, attribute)) is None:
        return visible
    passes_all_on = kinds(visible) & _OPEN_ENDED or len(visible.parameters) == len(declared.parameters)
    return declared if passes_all_on else visible


@cache  # Each switch plans all patches again.
def parameters_of(wrapper: Callable[..., Any]) -> tuple[tuple[str, ...], set[Any]]:
    """The names that a wrapper takes by position after the wrapped function, and the kinds of its parameters."""
    own = inspect.signature(wrapper)
    return positional_names(own)[1:], kinds(own)


def mismatch(offered: Signature, wrapper: Callable[..., Any], uses: tuple[str, ...]) -> str | None:
    """What keeps `wrapper` from standing in for a function with these parameters, or None if it fits."""
    expected, own_kinds = parameters_of(wrapper)
    if missing := [name for name in (*expected, *uses) if name not in offered.parameters]:
        return f"it has no parameter {missing[0]!r}"
    if positional_names(offered)[: len(expected)] != expected:
        return f"its parameters do not begin with {', '.join(expected)}"
    if not own_kinds & _OPEN_ENDED and (extra := [name for name in offered.parameters if name not in expected]):
        return f"it has an unknown parameter {extra[0]!r}"
    return None


@cache
def _declared(owner: Any, attribute: str) -> Signature | None:
    for home in getattr(owner, "__mro__", [owner]):
        if home is object:
            return inspect.signature(getattr(object, attribute)) if hasattr(object, attribute) else None
        is_class = isinstance(home, type)
        body = _definitions(home.__module__ if is_class else home.__name__)
        if is_class:
            body = next((n.body for n in body if isinstance(n, ast.ClassDef) and n.name == home.__name__), [])
        for node in reversed(body):  # Overloads come first.
            if isinstance(node, ast.FunctionDef) and node.name == attribute:
                return _as_signature(node.args)
    return None


def _definitions(module_name: str) -> list[ast.stmt]:
    try:
        return ast.parse(inspect.getsource(sys.modules[module_name])).body
    except (OSError, TypeError):  # The install has no sources.
        return []


def _as_signature(arguments: ast.arguments) -> Signature:
    def parameter(node: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
        value = Parameter.empty if default is None else getattr(default, "value", ...)
        return Parameter(node.arg, kind, default=... if isinstance(value, ast.AST) else value)

    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    found = [parameter(n, Parameter.POSITIONAL_OR_KEYWORD, d) for n, d in zip(positional, defaults, strict=True)]
    found += [parameter(arguments.vararg, Parameter.VAR_POSITIONAL)] if arguments.vararg else []
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    found += [parameter(node, Parameter.KEYWORD_ONLY, default) for node, default in keywords]
    found += [parameter(arguments.kwarg, Parameter.VAR_KEYWORD)] if arguments.kwarg else []
    return Signature(found)

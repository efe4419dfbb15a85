"""Composes the wrappers of one function into a chain.

It uses only closures, because torch.compile cannot always follow a partial or a callable object.
"""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from genfix.engine.shape import parameters_of, positional_names
from genfix.support.ownership import is_transformers_own

Function = Callable[..., Any]


def compose(wrappers: Sequence[Function], stock: Function, signature: Signature) -> Function:
    """`wrappers`, outermost first, around `stock`."""

    def around(chain: Function) -> Function:
        for wrapper in reversed(wrappers):
            chain = _layer(wrapper, chain, signature)
        return chain

    if not wrappers or is_transformers_own(stock):
        return around(stock)
    # `stock` is someone else's wrapper, installed before genfix. It may read `args[1]` or `kwargs["x"]`, so it gets
    # each argument as the caller passed it.
    most = len(positional_names(signature))
    by_count = [around(_as_called(stock, signature, count)) for count in range(most + 1)]

    def call(*args: Any, **kwargs: Any) -> Any:
        return by_count[min(len(args), most)](*args, **kwargs)

    return with_own_code(call, "traced")


def with_own_code(function: Function, name: str) -> Function:
    """Gives a closure a code object of its own, because torch.compile counts recompilations by code object."""
    function.__code__ = function.__code__.replace(co_name=name)
    return function


def _layer(wrapper: Function, inner: Function, signature: Signature) -> Function:
    """Calls `wrapper(inner, ...)`. Unless the wrapper takes `*args`, arguments that it does not list go by keyword.

    So `wrapper(stock, self, /, input_ids, **call)` gets `_sample(self, ids, processors)` with `logits_processor` in
    `call`.
    """
    (own_names, own_kinds), names = parameters_of(wrapper), positional_names(signature)
    listed, takes_args = len(own_names), Parameter.VAR_POSITIONAL in own_kinds
    max_to_convert, by_keyword = (0 if takes_args else len(names)), names[listed:]

    def call(*args: Any, **kwargs: Any) -> Any:
        if listed < len(args) <= max_to_convert:
            return wrapper(inner, *args[:listed], **dict(zip(by_keyword, args[listed:], strict=False)), **kwargs)
        return wrapper(inner, *args, **kwargs)

    call.__module__ = getattr(inner, "__module__", "")  # `has_no_foreign_wrapper` reads it.
    call.__signature__ = signature  # type: ignore[attr-defined]
    return with_own_code(call, wrapper.__name__)


def _as_called(function: Function, signature: Signature, count: int) -> Function:
    """Passes the first `count` arguments by position, and the others by name."""
    names = positional_names(signature)

    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == count or len(args) > len(names):
            return function(*args, **kwargs)
        named = {**dict(zip(names, args, strict=False)), **kwargs}
        return function(*[named.pop(name) for name in names[:count]], **named)

    call.__signature__ = signature  # type: ignore[attr-defined]
    return with_own_code(call, "as_called")

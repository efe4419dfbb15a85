"""Ways to show stock code something else without touching an object that other calls share."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

Stock = Callable[..., Any]
T = TypeVar("T")


def altered(original: T, **changes: Any) -> T:
    """A shallow copy with some attributes changed. No constructor, copy hook or finalizer runs."""
    kind: Any = type(original)
    view: T = object.__new__(_without_finalizer(kind) if hasattr(kind, "__del__") else kind)
    view.__dict__.update(original.__dict__)
    view.__dict__.update(changes)
    return view


@cache
def _without_finalizer(kind: type) -> Any:
    return type(kind.__name__, (kind,), {"__del__": lambda self: None})


class StandIn:
    """Forwards every attribute that a subclass does not define."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)

"""Ways to show stock code something else without touching an object that other calls share."""

from collections.abc import Callable
from typing import Any, TypeVar

Stock = Callable[..., Any]
T = TypeVar("T")


def altered(original: T, **changes: Any) -> T:
    """A shallow copy with some attributes changed. No constructor or copy hook runs."""
    view = object.__new__(type(original))
    view.__dict__.update(original.__dict__)
    view.__dict__.update(changes)
    return view


class StandIn:
    """Forwards every attribute that a subclass does not define."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)

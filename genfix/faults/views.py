"""Ways to show transformers' own code something else, without touching an object that other calls share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from genfix.faults.ownership import Stock

T = TypeVar("T")


def altered(original: T, **changes: Any) -> T:
    """A shallow copy with some attributes changed. Only for a call that `is_private`."""
    view = object.__new__(type(original))
    view.__dict__.update(original.__dict__)
    view.__dict__.update(changes)
    return view


class StandIn:
    """What one method of transformers, and nobody else, gets for the model: another forward pass, or other methods."""

    def __init__(self, model: Any, forward: Stock, **methods: Stock) -> None:
        vars(self).update(methods, _model=model, _forward=forward)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._forward(*args, **kwargs)


class Lendable(property):
    """An instance's ordinary attribute, for which one method of transformers' pipelines can be lent another value."""

    def __init__(self, name: str, reader: str) -> None:
        self._name = name
        self._loan: ContextVar[tuple[Any, Any]] = ContextVar(f"genfix_{name}", default=(None, None))

        def read(instance: Any) -> Any:
            borrower, value = self._loan.get()
            if borrower is instance:
                frame = sys._getframe(1)
                if frame.f_code.co_name == reader and frame.f_globals["__name__"].startswith("transformers.pipelines."):
                    return value
            if name not in vars(instance):
                raise AttributeError(f"{type(instance).__name__!r} object has no attribute {name!r}")
            return vars(instance)[name]

        super().__init__(read, lambda owner, value: vars(owner).update({name: value}), lambda o: vars(o).pop(name))

    def seen_by_the_reader(self, instance: Any) -> Any:
        borrower, value = self._loan.get()
        return value if borrower is instance else getattr(instance, self._name)

    @contextmanager
    def lend(self, instance: Any, value: Any) -> Iterator[None]:
        token = self._loan.set((instance, value))
        try:
            yield
        finally:
            self._loan.reset(token)


class Detour:
    """Takes a function's place in an object of transformers, and pickles as that function, without genfix."""

    def __init__(self, function: Stock) -> None:
        self.function = function

    def __reduce__(self) -> tuple[Any, ...]:
        from operator import getitem

        return getitem, ((self.function,), 0)

    def __deepcopy__(self, memo: Any) -> "Detour":
        return altered(self)

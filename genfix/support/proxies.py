"""Ways to give transformers' own code a changed object, without changing one that other calls share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from genfix.support.ownership import Stock

T = TypeVar("T")


def shallow_replace(original: T, /, **changes: Any) -> T:
    """A shallow copy with some attributes changed. Only for a call that `runs_only_transformers`."""
    view = object.__new__(type(original))
    view.__dict__.update(original.__dict__)
    view.__dict__.update(changes)
    return view


class ModelProxy:
    """Stands in for the model in one method of transformers, with another forward pass or other methods."""

    def __init__(self, model: Any, forward: Stock, **methods: Stock) -> None:
        vars(self).update(methods, _model=model, _forward=forward)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._forward(*args, **kwargs)


class ContextLocalAttribute(property):
    """An instance attribute whose value can be overridden for one thread or task, and for one reading method.

    The override is in a context variable. The getter also checks its caller's frame, because a subclass or a tracer may
    run in the same context, between the wrapper and transformers' method, and must see the real object. An argument
    cannot do this job: the method reads the attribute from `self`.
    """

    def __init__(self, name: str, reader: str) -> None:
        self._name = name
        self._override: ContextVar[tuple[Any, Any]] = ContextVar(f"genfix_{name}", default=(None, None))

        def read(instance: Any) -> Any:
            overridden_on, value = self._override.get()
            if overridden_on is instance:
                frame = sys._getframe(1)
                if frame.f_code.co_name == reader and frame.f_globals["__name__"].startswith("transformers.pipelines."):
                    return value
            if name not in vars(instance):
                raise AttributeError(f"{type(instance).__name__!r} object has no attribute {name!r}")
            return vars(instance)[name]

        super().__init__(read, lambda owner, value: vars(owner).update({name: value}), lambda o: vars(o).pop(name))

    def current_value(self, instance: Any) -> Any:
        overridden_on, value = self._override.get()
        return value if overridden_on is instance else getattr(instance, self._name)

    @contextmanager
    def overridden(self, instance: Any, value: Any) -> Iterator[None]:
        token = self._override.set((instance, value))
        try:
            yield
        finally:
            self._override.reset(token)


class PicklableWrapper:
    """Replaces a function in an object of transformers. It pickles as that function, so the pickle needs no genfix."""

    def __init__(self, function: Stock) -> None:
        self.function = function

    def __reduce__(self) -> tuple[Any, ...]:
        from operator import getitem

        return getitem, ((self.function,), 0)

    def __deepcopy__(self, memo: Any) -> "PicklableWrapper":
        return shallow_replace(self)

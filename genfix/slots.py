"""Composes the wrappers of one method, and puts the method back."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from genfix.shape import positional_names

Function = Callable[..., Any]


class Layer(NamedTuple):
    """`wrapper(inner, *args, **kwargs)`; with `by_name`, all that it does not list comes as keywords."""

    wrapper: Function
    by_name: bool


def find_method(owner: type, attribute: str) -> Any:
    """The attribute as it stands in the class or a base: a staticmethod stays one."""
    import wrapt

    return wrapt.resolve_path(owner, attribute)[2]


def as_function(method: Any, owner: type) -> Any:
    # Binding, not unwrapping: a tracer's wrapt wrapper learns the instance this way.
    return method.__get__(None, owner) if hasattr(method, "__get__") else method


class Slot:
    """genfix's one place in a method's chain of wrappers.

    The entry is a plain function, because torch.compile skips a wrapt.FunctionWrapper and pickle
    refuses it. Switching swaps what the entry calls, so a call in flight keeps a whole chain.
    """

    def __init__(self, owner: type, attribute: str) -> None:
        self._owner = owner
        self._attribute = attribute
        self._inherited = attribute not in vars(owner)
        self._original = find_method(owner, attribute)
        self.stock = as_function(self._original, owner)
        # A list, as torch.compile cannot follow a closure to an object of this class.
        self._chain = chain = [self.stock]

        @functools.wraps(self.stock)
        def entry(*args: Any, **kwargs: Any) -> Any:
            return chain[0](*args, **kwargs)

        # LogitsProcessorList asks for the signature at every step; a ready one is faster than stock's.
        entry.__signature__ = inspect.signature(self.stock)  # type: ignore[attr-defined]
        self._entry = entry
        self._placed: Any = staticmethod(entry) if isinstance(self._original, staticmethod) else entry

    def is_usable(self) -> bool:
        """False for an empty slot if someone replaced the method, or wrapped it so as to hide the entry.

        A filled slot stays in use: what hides it is most likely a wrapper, which still calls it.
        """
        method = find_method(self._owner, self._attribute)
        if method is self._original or self._chain[0] is not self.stock:
            return True
        return inspect.unwrap(method, stop=lambda inner: inner is self._entry) is self._entry

    def fill(self, layers: Sequence[Layer]) -> None:
        """Run `layers`, outermost first, around the method. With none, give the method back."""
        import wrapt

        chain = self.stock
        for wrapper, by_name in reversed(layers):
            chain = _around(chain, wrapper, positional_names(self.stock) if by_name else ())
        self._chain[0] = chain

        method = find_method(self._owner, self._attribute)
        if layers and method is self._original:
            wrapt.apply_patch(self._owner, self._attribute, self._placed)
        elif not layers and method is self._placed:  # Under another's wrapper, the entry stays and passes through.
            if self._inherited:
                delattr(self._owner, self._attribute)
            else:
                wrapt.apply_patch(self._owner, self._attribute, self._original)


def _around(inner: Function, wrapper: Function, names: tuple[str, ...]) -> Function:
    """A closure, as torch.compile cannot always follow a partial. Surplus arguments get their `names`."""
    listed = len(positional_names(wrapper)) - 1
    most, surplus_names = len(names), names[listed:]

    def call(*args: Any, **kwargs: Any) -> Any:
        if listed < len(args) <= most:
            return wrapper(inner, *args[:listed], **dict(zip(surplus_names, args[listed:], strict=False)), **kwargs)
        return wrapper(inner, *args, **kwargs)

    return call

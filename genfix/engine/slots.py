"""Puts genfix's entry in the place of a function, and puts the function back."""

import functools
import inspect
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from genfix.engine.chains import Function, compose, with_own_code
from genfix.engine.in_flight import ROLES, Calls, Role
from genfix.engine.shape import signature_behind
from genfix.faults.ownership import BENEATH, is_transformers_own

Place = tuple[Any, str]  # a class or a module, and the name of an attribute


def find_method(owner: Any, attribute: str) -> Any:
    """The attribute as it stands in the module, the class or a base: a staticmethod stays one."""
    import wrapt

    return wrapt.resolve_path(owner, attribute)[2]


class Slot:
    """genfix's one place in a function's chain of wrappers.

    The entry is a plain function, because torch.compile skips a wrapt.FunctionWrapper and pickle
    refuses it. Making a slot changes nothing; `place` does.
    """

    def __init__(self, owner: Any, attribute: str, calls: Calls) -> None:
        self._owner = owner
        self._attribute = attribute
        self._inherited = attribute not in vars(owner)
        self._original = find_method(owner, attribute)
        self._stock = _as_function(self._original, owner)
        self.signature = signature_behind(self._stock, owner, attribute)
        self._chains: dict[tuple[Function, ...], Function] = {}  # kept, as new ones would be compiled anew
        self._compiled_chain = [self._stock]  # a list, as torch.compile cannot follow a closure to this object
        self._entry = self._make_entry(calls)
        self._placed = _of_the_same_kind(self._entry, self._original)
        self._is_in_use = False

    def is_usable(self) -> bool:
        """False for an idle slot if someone replaced the function, or wrapped it so as to hide the entry.

        A slot in use stays so: what hides it is most likely a wrapper, which still calls it.
        """
        method = find_method(self._owner, self._attribute)
        if self._is_in_use or method is self._original or method is self._placed:
            return True
        return inspect.unwrap(_as_function(method, self._owner), stop=lambda f: f is self._entry) is self._entry

    def place(self, wrappers: Sequence[Function]) -> Function:
        """Put the entry in, and return what it must call to run `wrappers`, outermost first."""
        key = tuple(wrappers)
        if key not in self._chains:
            self._chains[key] = compose(key, self._stock, self.signature)
        if find_method(self._owner, self._attribute) is self._original:
            self._replace(self._original, self._placed)
        self._is_in_use = True
        return self._chains[key]

    def compile_with(self, chain: Function | None) -> None:
        self._compiled_chain[0] = chain or self._stock

    def withdraw(self) -> None:
        """Under another's wrapper, the entry stays and passes through."""
        self._is_in_use = False
        if find_method(self._owner, self._attribute) is self._placed:
            if self._inherited:
                delattr(self._owner, self._attribute)
            else:
                self._replace(self._placed, self._original)

    def _replace(self, old: Any, new: Any) -> None:
        import wrapt

        wrapt.apply_patch(self._owner, self._attribute, new)
        if isinstance(self._owner, ModuleType):
            _replace_imports(self._attribute, old, new)

    def _make_entry(self, calls: Calls) -> Function:
        import torch

        owner, stock, compiled_chain = self._owner, self._stock, self._compiled_chain
        role = ROLES.get((getattr(owner, "__module__", ""), owner.__name__, self._attribute), Role.PLAIN)
        in_force = calls.at_opening if role is Role.OPENING else calls.in_force
        # A graph cannot look up its call, and so follows the latest switch. Before 2.3, torch has other names.
        is_compiling = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", None) or getattr(
            torch._utils, "is_compiling", bool
        )

        # These two keep all that torch.compile cannot follow out of the entry's own closure.
        def chain_in_force() -> Function:
            return in_force().get(self) or stock

        def run_whole_call(args: Any, kwargs: Any) -> Any:
            with calls.whole_call() as arrangement:
                return (arrangement.get(self) or stock)(*args, **kwargs)

        def step(*args: Any, **kwargs: Any) -> Any:
            return (compiled_chain[0] if is_compiling() else chain_in_force())(*args, **kwargs)

        def whole_call(*args: Any, **kwargs: Any) -> Any:
            return compiled_chain[0](*args, **kwargs) if is_compiling() else run_whole_call(args, kwargs)

        entry = with_own_code(whole_call if role is Role.WHOLE_CALL else step, self._attribute)
        functools.update_wrapper(entry, stock)
        # LogitsProcessorList asks for the signature at every step; a ready one is faster than stock's.
        vars(entry).update({"__signature__": inspect.signature(stock), BENEATH: stock})
        if is_transformers_own(stock):  # People call `generate.__wrapped__` to get past its `no_grad`.
            vars(entry)["__wrapped__"] = getattr(stock, "__wrapped__", stock)
        return entry


class Addition:
    """An attribute that a patch gives to a class or a module. One that is there already is left alone."""

    def __init__(self, owner: Any, attribute: str) -> None:
        self._owner = owner
        self._attribute = attribute
        self._added: Any = None

    def place(self, values: Sequence[Any]) -> None:
        if not hasattr(self._owner, self._attribute):
            setattr(self._owner, self._attribute, values[0])
            self._added = values[0]

    def withdraw(self) -> None:
        if self._added is not None and vars(self._owner).get(self._attribute) is self._added:
            delattr(self._owner, self._attribute)


def _replace_imports(name: str, old: Any, new: Any) -> None:
    """Other modules may have imported a function by name; those of transformers also under another name."""
    for module_name, module in list(sys.modules.items()):
        if issubclass(type(module), ModuleType):
            names = ModuleType.__getattribute__(module, "__dict__")  # Not vars(), which would make a lazy module load.
            if module_name.startswith("transformers.") and id(old) in map(id, list(names.values())):
                names.update({key: new for key, value in list(names.items()) if value is old})
            elif names.get(name) is old:
                names[name] = new


def _as_function(method: Any, owner: Any) -> Any:
    """What to call with all the arguments, `self` or `cls` among them."""
    if isinstance(method, property):
        return method.fget
    if type(method) is classmethod:
        return method.__func__
    # Binding, not unwrapping: a tracer's wrapt wrapper learns the instance or the class this way.
    if isinstance(method, classmethod):
        return functools.wraps(method.__func__)(lambda cls, /, *a, **k: method.__get__(None, cls)(*a, **k))
    return method.__get__(None, owner) if isinstance(owner, type) and hasattr(method, "__get__") else method


def _of_the_same_kind(entry: Function, original: Any) -> Any:
    if isinstance(original, property):
        return original.getter(entry)
    return next((kind(entry) for kind in (staticmethod, classmethod) if isinstance(original, kind)), entry)

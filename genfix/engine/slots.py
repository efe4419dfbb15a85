"""Installs genfix's entry in place of a function, and restores the function.

A slot is one wrapped function. One entry serves all its patches, and looks up its chain of wrappers on each call. So
switching a patch changes a dict, and never the order of other people's wrappers.
"""

import functools
import inspect
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from genfix.engine.chains import Function, compose, with_own_code
from genfix.engine.in_flight import ROLES, Role, RunningCalls
from genfix.engine.shape import signature_behind
from genfix.support.ownership import REPLACED_FUNCTION, is_transformers_own

Place = tuple[Any, str]  # A class or a module, and the name of one of its attributes.


def find_method(owner: Any, attribute: str) -> Any:
    """The attribute as it is defined in the module, the class or a base class, so a staticmethod stays one."""
    import wrapt

    return wrapt.resolve_path(owner, attribute)[2]


class Slot:
    """One function that genfix wraps. Creating a slot changes nothing; `place` installs its entry.

    The entry is a plain function, because torch.compile skips a `wrapt.FunctionWrapper` and pickle refuses it.
    """

    def __init__(self, owner: Any, attribute: str, calls: RunningCalls) -> None:
        self._owner = owner
        self._attribute = attribute
        self._inherited = attribute not in vars(owner)
        # `_original` and `_placed` are what the owner stores, such as a staticmethod. `stock` and `_entry` are the
        # functions inside.
        self._original = find_method(owner, attribute)
        self.stock = _as_function(self._original, owner)
        visible_signature = inspect.signature(self.stock)
        self.signature = signature_behind(self.stock, visible_signature, owner, attribute)
        # Chains are reused, because torch.compile would compile a new one again.
        self._chains: dict[tuple[Function, ...], Function] = {}
        # It is a list, because torch.compile cannot follow a closure to this object.
        self._compiled_chain = [self.stock]
        self._entry = self._make_entry(calls, visible_signature)
        self._placed = _of_the_same_kind(self._entry, self._original)
        self._is_in_use = False

    def is_usable(self) -> bool:
        """False if the slot is idle and someone has replaced the function. A new slot is then needed.

        A slot in use stays usable, because whatever hides its entry is most likely a wrapper that still calls it.
        """
        method = find_method(self._owner, self._attribute)
        if self._is_in_use or method is self._original or method is self._placed:
            return True
        return inspect.unwrap(_as_function(method, self._owner), stop=lambda f: f is self._entry) is self._entry

    def place(self, wrappers: Sequence[Function]) -> Function:
        """Installs the entry unless it is there, and returns the chain that runs `wrappers`, outermost first."""
        key = tuple(wrappers)
        if key not in self._chains:
            self._chains[key] = compose(key, self.stock, self.signature)
        if find_method(self._owner, self._attribute) is self._original:
            self._replace(self._original, self._placed)
        self._is_in_use = True
        return self._chains[key]

    def set_compiled_chain(self, chain: Function | None) -> None:
        self._compiled_chain[0] = chain or self.stock

    def withdraw(self) -> None:
        """Restores the function. If a foreign wrapper lies above the entry, the entry stays and calls stock."""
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

    def _make_entry(self, calls: RunningCalls, signature: inspect.Signature) -> Function:
        from genfix.support.compilation import is_compiling  # It imports torch.

        owner, stock, compiled_chain = self._owner, self.stock, self._compiled_chain
        role = ROLES.get((getattr(owner, "__module__", ""), owner.__name__, self._attribute), Role.INNER)
        active_chains = calls.active_chains_at_setup if role is Role.SETUP else calls.active_chains

        # Compiled code cannot look up its call, so it uses the latest chain.
        # These two keep all that torch.compile cannot follow out of the entry's own closure.
        def active_chain() -> Function:
            chain: Function = active_chains().get(self) or stock
            return chain

        def run_top_level(args: Any, kwargs: Any) -> Any:
            with calls.top_level_call() as chains:
                return (chains.get(self) or stock)(*args, **kwargs)

        def inner_call(*args: Any, **kwargs: Any) -> Any:
            return (compiled_chain[0] if is_compiling() else active_chain())(*args, **kwargs)

        def top_level_call(*args: Any, **kwargs: Any) -> Any:
            return compiled_chain[0](*args, **kwargs) if is_compiling() else run_top_level(args, kwargs)

        entry = with_own_code(top_level_call if role is Role.TOP_LEVEL else inner_call, self._attribute)
        functools.update_wrapper(entry, stock)
        # LogitsProcessorList asks for the signature at every step; a ready one is faster than stock's.
        vars(entry).update({"__signature__": signature, REPLACED_FUNCTION: stock})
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
    names_of = vars(ModuleType)["__dict__"].__get__  # vars() of the module would make a lazy one load.
    for module_name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType):
            names = names_of(module)
            if module_name.startswith("transformers.") and id(old) in map(id, list(names.values())):
                names.update({key: new for key, value in list(names.items()) if value is old})
            elif names.get(name) is old:
                names[name] = new


def _as_function(method: Any, owner: Any) -> Any:
    """The plain function behind a method or descriptor. It takes `self` or `cls` as an argument."""
    if isinstance(method, property):
        return method.fget
    if type(method) is classmethod:
        return method.__func__
    # It is bound, and not unwrapped, so that a monitoring library's wrapper still learns the instance or the class.
    if isinstance(method, classmethod):
        return functools.wraps(method.__func__)(lambda cls, /, *a, **k: method.__get__(None, cls)(*a, **k))
    return method.__get__(None, owner) if isinstance(owner, type) and hasattr(method, "__get__") else method


def _of_the_same_kind(entry: Function, original: Any) -> Any:
    if isinstance(original, property):
        return original.getter(entry)
    return next((kind(entry) for kind in (staticmethod, classmethod) if isinstance(original, kind)), entry)

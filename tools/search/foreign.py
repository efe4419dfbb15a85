"""Other people's code on the patches' targets. It reads them from the catalogue, so a new target joins by itself."""

import copy
import functools
import importlib
import importlib.util
import inspect
from collections.abc import Mapping
from contextlib import ExitStack

import torch

from genfix.engine.catalog import PATCHES
from tests.harm.neighbours import replaced, traced

STYLES = ("passes on", "edits", "names its parameters", "calls twice")
_STAGES = ("forward", "_forward", "postprocess")
_TOKEN_KEYS = ("tokens", "sequences", "generated_sequence", "output_ids", "audio")
# A config's `update` takes any option by name, so no override can list its parameters.
_NEVER_OVERRIDDEN = ("__setattr__", "__reduce_ex__", "update")
_TARGETS = [target for patch in PATCHES.values() for target in patch.targets]


@functools.cache
def _methods(modules):
    """The owners of each wrapped method that this release has, by the method's name."""
    found = {}
    for target in _TARGETS:
        class_name, _, name = target.path.rpartition(".")
        if class_name and not target.adds and target.module.startswith(modules) and _exists(target.module):
            owner = getattr(importlib.import_module(target.module), class_name, None)
            if inspect.isfunction(getattr(owner, name, None)) and name not in _NEVER_OVERRIDDEN:
                found.setdefault(name, set()).add(owner)
    return found


def _exists(module):
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def override(draw, modules, favoured):
    """None, or a style and the name of a method. Nearly every program of its kind reaches a `favoured` one."""
    return (draw(STYLES), draw(draw([favoured, sorted(_methods(modules))]))) if draw([False, False, True]) else None


def use_added_attributes(instance):
    """As code that is written for several releases does: it asks whether one is there, and then uses it."""
    for target in _TARGETS:
        class_name, _, name = target.path.rpartition(".")
        is_its = target.adds and any(kind.__name__ == class_name for kind in type(instance).__mro__)
        if is_its and hasattr(instance, name) and callable(method := getattr(instance, name)):
            needed = [p for p in inspect.signature(method).parameters.values() if p.default is p.empty]
            method(*[1] * len(needed))


class Foreign:
    """One program's override. It is a subclass's for a model or a pipeline, and else a tracer's on the class."""

    def __init__(self, kind, override):
        self._style, self._name = override or (None, None)
        self._kind = kind
        self.keywords = set()  # It stays empty if stock does not reach the method.
        self._is_on_stock = True

    def freeze_keywords(self):
        """From now on, an override that names its parameters takes only those that stock has passed."""
        self._is_on_stock = False

    def adopt(self, instance):
        base = type(instance)
        is_torchs = self._name == "__call__" and isinstance(instance, torch.nn.Module)  # It is no patch's target.
        if self._name and not is_torchs and inspect.isfunction(getattr(base, self._name, None)):
            method = self._around(inspect.getattr_static(base, self._name), is_a_subclasses=True)
            instance.__class__ = type(base.__name__, (base,), {self._name: method, "__module__": __name__})
        return instance

    def on_the_other_classes(self):
        stack = ExitStack()
        for owner in _methods(self._kind.MODULES).get(self._name, ()):
            if not owner.__name__.endswith(("Mixin", "Pipeline")):
                stack.enter_context(
                    replaced(owner, self._name, self._around(inspect.getattr_static(owner, self._name)))
                )
        return stack

    def _around(self, method, *, is_a_subclasses=False):
        function = getattr(method, "__func__", method)
        declared = inspect.signature(function).parameters.keys()

        def around(_, args, kwargs):
            self._check_keywords(kwargs.keys() - declared)
            # Only stock can show that a method bears it.
            if self._style == "calls twice" and self.keywords:
                with torch.random.fork_rng(devices=[]):
                    function(*args[:1], *_copied(args[1:]), **_copied(kwargs))
            if self._style != "edits":
                return function(*args, **kwargs)
            if self._name in _STAGES:
                args = (args[0], *(self._edited(arg, is_tokens=False) for arg in args[1:]))
            return self._edited(function(*args, **kwargs), is_tokens=is_a_subclasses)

        override = traced(method, "wraps", around)
        if is_a_subclasses and inspect.isfunction(override):
            override.__module__ = __name__
        return override

    def _check_keywords(self, keywords):
        if self._is_on_stock:
            self.keywords |= {None, *keywords}
        elif self._style == "names its parameters" and self.keywords and (unknown := keywords - self.keywords):
            raise TypeError(f"{self._name}() got an unexpected keyword argument {min(unknown)!r}")

    def _edited(self, value, *, is_tokens):
        if isinstance(value, torch.Tensor):
            return self._kind.edit(value) if is_tokens else value
        if isinstance(value, Mapping):
            for key in _TOKEN_KEYS:
                if key in value:
                    value[key] = self._edited(value[key], is_tokens=True)
            if self._name == "prepare_inputs_for_generation":  # It returns copies, as a move to another device does.
                return {name: part.clone() if torch.is_tensor(part) else part for name, part in value.items()}
        elif type(value) is list:
            return [self._edited(part, is_tokens=False) for part in value]
        return value


def _copied(value):
    if type(value) is dict:
        return {name: _copied(part) for name, part in value.items()}
    if type(value).__base__ is dict and hasattr(value, "inherited"):  # A deep copy would fail on a streamer in it.
        return type(value)(_copied(dict(value)), value.inherited)
    if type(value) in (tuple, list):
        return type(value)(map(_copied, value))
    is_filled_by_the_call = (
        hasattr(value, "get_seq_length") or isinstance(value, Mapping) or hasattr(value, "max_length")
    )
    return copy.deepcopy(value) if is_filled_by_the_call and not isinstance(value, list) else value

"""Tells transformers' own code from other people's: subclasses, tracers and code from the Hub."""

from collections.abc import Callable
from types import FunctionType, MethodDescriptorType, MethodType, WrapperDescriptorType
from typing import Any

Stock = Callable[..., Any]
REPLACED_FUNCTION = "_beneath"  # In this attribute, an entry of genfix holds the function that it replaced.


def is_transformers_own(function: Any) -> bool:
    """Whether a call of `function` runs nobody else's code on its way to transformers'. genfix's does not count."""
    if type(function) is MethodType:  # Not isinstance, which a tracer's proxy would pass.
        function = function.__func__
    while type(function) is FunctionType:
        package = function.__globals__.get("__name__", "").partition(".")[0]  # `wraps` fakes `__module__`.
        inner = vars(function).get(REPLACED_FUNCTION if package == "genfix" else "__wrapped__")
        if inner is None or package not in ("genfix", "torch", "transformers"):
            return bool(package == "transformers")
        function = inner
    return type(function) in (WrapperDescriptorType, MethodDescriptorType)  # These are inherited from `object`.


def has_no_foreign_wrapper(stock: Stock) -> bool:
    """Whether a wrapper's `stock` leads straight to transformers. Unlike `is_transformers_own`, it can be compiled."""
    return stock.__module__.startswith("transformers.")


def runs_only_transformers(stock: Stock, instance: Any) -> bool:
    """Whether neither a tracer nor a subclass could see a changed copy of `instance`."""
    return has_no_foreign_wrapper(stock) and type(instance).__module__.startswith("transformers.")

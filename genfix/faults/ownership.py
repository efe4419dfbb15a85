"""Tells transformers' own code from other people's: subclasses, tracers and code from the Hub."""

from collections.abc import Callable
from types import FunctionType, MethodDescriptorType, MethodType, WrapperDescriptorType
from typing import Any

Stock = Callable[..., Any]
BENEATH = "_beneath"  # the attribute in which an entry of genfix names the function that it replaced


def is_transformers_own(function: Any) -> bool:
    """Whether a call of `function` runs nobody else's code on its way to transformers'. genfix's does not count."""
    if type(function) is MethodType:  # Not isinstance, which a tracer's proxy would pass.
        function = function.__func__
    while type(function) is FunctionType:
        package = function.__globals__.get("__name__", "").partition(".")[0]  # `wraps` fakes `__module__`.
        inner = vars(function).get(BENEATH if package == "genfix" else "__wrapped__")
        if inner is None or package not in ("genfix", "torch", "transformers"):
            return bool(package == "transformers")
        function = inner
    return type(function) in (WrapperDescriptorType, MethodDescriptorType)  # inherited from `object`


def is_unwatched(stock: Stock) -> bool:
    """Whether what a wrapper hands to its `stock` goes straight to transformers. torch.compile can follow this."""
    return stock.__module__.startswith("transformers.")


def is_private(stock: Stock, instance: Any) -> bool:
    """Whether a changed copy of `instance` can reach no tracer and no subclass."""
    return is_unwatched(stock) and type(instance).__module__.startswith("transformers.")

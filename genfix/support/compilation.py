"""Tells whether torch.compile is tracing the caller, which then cannot read a context variable."""

from collections.abc import Callable

import torch

# Before 2.3, torch names this test differently.
is_compiling: Callable[[], bool] = getattr(getattr(torch, "compiler", None), "is_dynamo_compiling", None) or getattr(
    torch._utils, "is_compiling", bool
)

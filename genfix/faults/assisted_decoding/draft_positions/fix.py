"""`_assisted_decoding` crops the cache to the accepted tokens, but advances `cache_position` past the whole draft."""

import inspect
from contextvars import ContextVar
from typing import Any

import torch

from genfix.support.cache.cache_state import cache_in
from genfix.support.compilation import is_compiling
from genfix.support.hits import hit
from genfix.support.ownership import Stock

_checks_drafts: ContextVar[Any] = ContextVar("genfix_checks_drafts", default=None)


def assisted_decoding(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    token = _checks_drafts.set(self if "cache_position" in inspect.signature(self.forward).parameters else None)
    try:
        return stock(self, *args, **kwargs)
    finally:
        _checks_drafts.reset(token)


def update_model_kwargs(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    model_kwargs = stock(self, *args, **kwargs)
    is_ours = not is_compiling() and _checks_drafts.get() is self
    if is_ours and (cache := cache_in(model_kwargs)) and "cache_position" in model_kwargs:
        keys = cache[0][0]
        if keys.dim() == 4 and keys.numel():  # A hybrid's first layer may have no keys.
            hit(__name__)
            model_kwargs["cache_position"] = torch.full_like(model_kwargs["cache_position"], keys.shape[2])
    return model_kwargs

"""`_ignore_causal_mask_sdpa` drops a mask of ones at each decoding step, though a static cache has slots to hide."""

from contextvars import ContextVar
from typing import Any

from genfix.support.generation_config import option_of_the_call
from genfix.support.hits import hit
from genfix.support.ownership import Stock

_has_static_cache: ContextVar[bool] = ContextVar("genfix_static_cache", default=False)


def generate(stock: Stock, self: Any, /, **call: Any) -> Any:
    token = _has_static_cache.set(option_of_the_call(self, call, "cache_implementation") == "static")
    try:
        return stock(self, **call)
    finally:
        _has_static_cache.reset(token)


def ignore_causal_mask(stock: Stock, /, **call: Any) -> Any:
    # Stock keeps the mask while it is compiled, so no graph reads the context variable. The prompt's pass is right
    # without a mask, as SDPA's own starts at the first slot.
    is_ignored = stock(**call)
    if is_ignored and call["inputs_embeds"].shape[1] == 1 and _has_static_cache.get():
        hit(__name__)
        return False
    return is_ignored

"""generate() keeps its static or hybrid cache in `model._cache`, and the next call empties and refills that object.

It does so even if the caller still has the cache, or another thread is using it. The patch gives the caller's object
tensors of its own at that moment, so that the model's keep the addresses which compiled code holds. A call that finds
the model's cache in use gets a new one.
"""

import copy
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.hits import hit
from genfix.support.ownership import Stock, has_no_foreign_wrapper
from genfix.support.proxies import shallow_replace
from genfix.support.targets import CACHES

# For the id of each of the models' caches that is in use, the claims of the call that uses it. `setdefault` is atomic.
_in_use: dict[int, set[int]] = {}
_claims: ContextVar[set[int] | None] = ContextVar("genfix_shared_static_cache", default=None)
# For a model's cache, the object with the same tensors that a call has returned.
_returned: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()


def generate(stock: Stock, self: Any, /, **call: Any) -> Any:
    claims: set[int] = set()
    token = _claims.set(claims)
    try:
        kept = _kept_by(self)
        if kept is not None and (given := cache_in(call)) is not None and given is _returned_twin(kept):
            _claim(kept, claims)
        output = stock(self, **call)
        if claims and isinstance(output, dict) and (cache := cache_in(output)) is _kept_by(self) is not None:
            self._cache = twin = copy.copy(cache)
            _returned[twin] = weakref.ref(cache)
        return output
    finally:
        _claims.reset(token)
        for claimed in claims:
            del _in_use[claimed]


def get_cache(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (claims := _claims.get()) is None:
        return stock(self, *args, **kwargs)
    kept = _kept_by(self)
    if kept is None or _claim(kept, claims):
        with _copied_before_a_reset(kept):
            cache = stock(self, *args, **kwargs)
        if _claim(cache, claims):
            return cache
    if not has_no_foreign_wrapper(stock):
        return stock(self, *args, **kwargs)
    hit(__name__)
    without_a_cache = shallow_replace(self, _modules=dict(self._modules))
    del without_a_cache._cache
    return stock(without_a_cache, *args, **kwargs)


@contextmanager
def _copied_before_a_reset(kept: Any) -> Iterator[None]:
    """Stock resets the cache only if it fits the new call. Otherwise it makes another, and nothing need be copied."""
    if kept is None or (held := _returned_twin(kept)) is None:
        yield
        return

    def reset() -> None:
        hit(__name__)
        clones = {id(tensor): tensor.detach().clone() for tensor in _tensors_in(held)}  # deepcopy refuses gradients.
        vars(held).update(copy.deepcopy(vars(held), clones))
        del _returned[kept]
        type(kept).reset(kept)

    vars(kept)["reset"] = reset
    try:
        yield
    finally:
        del vars(kept)["reset"]


def _tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _tensors_in(part)
    elif type(value).__module__ == CACHES:
        yield from _tensors_in(vars(value))


def _kept_by(model: Any) -> Any:
    own = vars(model)
    return own.get("_cache", own.get("_modules", {}).get("_cache"))  # On 4.49, the cache is a module.


def _claim(cache: Any, claims: set[int]) -> bool:
    """Marks the cache as this call's until it ends. False if another call has it."""
    if _in_use.setdefault(id(cache), claims) is not claims:
        return False
    claims.add(id(cache))
    return True


def _returned_twin(kept: Any) -> Any:
    reference = _returned.get(kept) if type(kept).__module__.startswith("transformers.") else None
    return reference and reference()

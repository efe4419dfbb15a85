"""`init_continuous_batching` and the manager change the generation config and the model, and put neither back.

Within `generate_batch`, the patch gives the manager a copy of a config that it would change, and then restores the
model. A manager that outlives the call reads the caller's config at each request, and so keeps it.
"""

import copy
import weakref
from contextvars import ContextVar
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import is_before

# A manager needs the model as stock has left it, from the start of its constructor for as long as it can run. So no
# call restores the model of another. It is a plain dict, as one of those can be copied while other threads change it.
_managers: dict[int, "weakref.ref[Any]"] = {}
_managers_of_the_call: ContextVar[list[Any] | None] = ContextVar("genfix_managers", default=None)


class _BeingMade:
    def __init__(self, model: Any) -> None:
        self.model = model


def init_continuous_batching(stock: Stock, self: Any, /, **call: Any) -> Any:
    own, of_the_call = getattr(self, "generation_config", None), _managers_of_the_call.get()
    config = call.get("generation_config") or own
    if of_the_call is not None and config is not None and config.eos_token_id is None:
        hit(__name__)
        call["generation_config"] = copy.copy(config)
        if config is own and is_before("5.0"):  # Stock clears it because its sampling cannot take it.
            call["generation_config"].top_p = None
    top_p = getattr(own, "top_p", None) if is_before("5.0") else None
    _register(being_made := _BeingMade(self))
    try:
        _register(manager := stock(self, **call))
    finally:
        del _managers[id(being_made)]
        if own is not None and top_p is not None:
            hit(__name__)
            own.top_p = top_p
    if of_the_call is not None:
        of_the_call.append(manager)
    return manager


def generate_batch(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("persistent_manager"):
        return stock(self, *args, **kwargs)
    attention, modes = self.config._attn_implementation, [(part, part.training) for part in self.modules()]
    token = _managers_of_the_call.set(managers := list[Any]())
    try:
        return stock(self, *args, **kwargs)
    finally:
        _managers_of_the_call.reset(token)
        for manager in managers:
            if manager is not getattr(self, "_cached_continuous_batching_manager", None) and not manager.is_running():
                _managers.pop(id(manager), None)
        has_changed = self.config._attn_implementation != attention or any(part.training != was for part, was in modes)
        if has_changed and not _is_in_use(self):
            hit(__name__)
            _restore(self, attention, modes)


def _register(manager: Any) -> None:
    key = id(manager)
    _managers[key] = weakref.ref(manager, lambda _: _managers.pop(key, None))


def _is_in_use(model: Any) -> bool:
    return any(getattr(manager(), "model", None) is model for manager in _managers.copy().values())


def _restore(model: Any, attention: str, modes: list[tuple[Any, bool]]) -> None:
    paged = model.config._attn_implementation
    if paged != attention:
        model.set_attn_implementation(attention)
    for part, was_training in modes:  # Parents come first. Some adapters do more in `train` than set the flag.
        if part.training != was_training:
            part.train(was_training)
    if _is_in_use(model):  # Another thread has begun meanwhile, and may have found the model still switched.
        model.eval()
        if paged != attention:
            model.set_attn_implementation(paged)

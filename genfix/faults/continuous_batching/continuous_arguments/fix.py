"""`init_continuous_batching` and the manager change the generation config and the model, and put neither back.

The patch gives the manager a copy of a config that it would change. After `generate_batch`, it restores the model.
"""

import copy
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import is_before

# A manager needs the model as stock has left it, for as long as it can run. So no call restores the model of another.
_managers: WeakSet[Any] = WeakSet()
_managers_of_the_call: ContextVar[list[Any] | None] = ContextVar("genfix_managers", default=None)


def init_continuous_batching(stock: Stock, self: Any, /, **call: Any) -> Any:
    own = getattr(self, "generation_config", None)
    config = call.get("generation_config") or own
    top_p = getattr(own, "top_p", None) if is_before("5.0") else None
    if config is not None and (config.eos_token_id is None or (config is own and top_p is not None)):
        hit(__name__)
        call["generation_config"] = copy.copy(config)
        if config is own and top_p is not None:  # Stock clears it because its sampling cannot take it.
            call["generation_config"].top_p = None
    try:
        manager = stock(self, **call)
    finally:
        if own is not None and top_p is not None:
            hit(__name__)
            own.top_p = top_p
    _managers.add(manager)
    if (of_the_call := _managers_of_the_call.get()) is not None:
        of_the_call.append(manager)
    return manager


def generate_batch(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    attention, in_training = self.config._attn_implementation, [part for part in self.modules() if part.training]
    token = _managers_of_the_call.set(managers := list[Any]())
    try:
        return stock(self, *args, **kwargs)
    finally:
        _managers_of_the_call.reset(token)
        kept = getattr(self, "_cached_continuous_batching_manager", None)
        _managers.difference_update(one for one in managers if one is not kept and not one.is_running())
        if (in_training or self.config._attn_implementation != attention) and not _is_in_use(self):
            hit(__name__)
            _restore(self, attention, in_training)


def _is_in_use(model: Any) -> bool:
    return any(getattr(manager, "model", None) is model for manager in list(_managers))


def _restore(model: Any, attention: str, in_training: list[Any]) -> None:
    paged = model.config._attn_implementation
    if paged != attention:
        model.set_attn_implementation(attention)
    for part in in_training:
        part.training = True
    if _is_in_use(model):  # Another thread has begun meanwhile, and may have found the model still switched.
        model.eval()
        if paged != attention:
            model.set_attn_implementation(paged)

"""Gives each running call its own `rope_deltas`, though the model keeps just one for all threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from genfix.support.compilation import is_compiling
from genfix.support.hits import hit
from genfix.support.switched_on import add_until_reverted

_NAME = "rope_deltas"
# By the id of each model of the call, what the call last assigned to it. An assistant is a second model.
_assigned: ContextVar[dict[int, Any] | None] = ContextVar("genfix_rope_deltas", default=None)


@contextmanager
def own_deltas(owner: Any, *, joins_the_outer_call: bool) -> Iterator[dict[int, Any]]:
    # It goes on the class of transformers, because a user's subclass may be pickled by value.
    kind = next(kind for kind in type(owner).__mro__ if kind.__module__.startswith("transformers"))
    add_until_reverted(__name__, kind, _NAME, _PROPERTY)
    outer = _assigned.get()
    token = _assigned.set(assigned := outer if joins_the_outer_call and outer is not None else {})
    try:
        yield assigned
    finally:
        _assigned.reset(token)


def _read(owner: Any) -> Any:
    if _NAME not in owner.__dict__:
        raise AttributeError(_NAME)
    shared = owner.__dict__[_NAME]
    if is_compiling() or (assigned := _assigned.get()) is None:  # Compiled code cannot read a context variable.
        return shared
    own = assigned.get(id(owner), shared)
    if own is not shared:
        hit(__name__)
    return own


def _write(owner: Any, value: Any) -> None:
    owner.__dict__[_NAME] = value
    if not is_compiling() and (assigned := _assigned.get()) is not None:
        assigned[id(owner)] = value


_PROPERTY = property(_read, _write, lambda owner: owner.__dict__.pop(_NAME))

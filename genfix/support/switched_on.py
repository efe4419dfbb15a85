"""Lets a fix know which patches are on, where it may act only if another corrects a second fault."""

from contextvars import ContextVar
from typing import Any

from genfix.support.hits import patch_name

# The patches that the current call of generate() or of a pipeline runs with. The engine sets it.
PATCHES_OF_THE_CALL: ContextVar[frozenset[str]] = ContextVar("genfix_patches", default=frozenset())
_added: dict[tuple[type, str], str] = {}


def is_on(patch: str) -> bool:
    return patch in PATCHES_OF_THE_CALL.get()


def add_until_reverted(fix: str, owner: type, attribute: str, value: Any) -> None:
    """Gives an attribute to a class that is known only once its model is called. One that is there is left alone."""
    if not hasattr(owner, attribute):
        setattr(owner, attribute, value)
        _added[owner, attribute] = patch_name(fix)


def remove_additions(still_on: frozenset[str]) -> None:
    for (owner, attribute), patch in list(_added.items()):
        if patch not in still_on:
            del _added[owner, attribute]
            delattr(owner, attribute)

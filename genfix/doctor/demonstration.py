"""What a demonstration is, and the list of all of them."""

from collections.abc import Callable
from typing import Any, NamedTuple


class NotInThisRelease(Exception):
    """The release lacks the feature that a demonstration is about."""


class Demonstration(NamedTuple):
    patch: str
    title: str
    observe: Callable[[], Any]
    right: Any  # a value, or a function that works it out without the code in question


DEMONSTRATIONS: list[Demonstration] = []


def demonstrates(patch: str, title: str, right: Any) -> Callable[[Callable[[], Any]], Callable[[], Any]]:
    def register(observe: Callable[[], Any]) -> Callable[[], Any]:
        DEMONSTRATIONS.append(Demonstration(patch, title, observe, right))
        return observe

    return register

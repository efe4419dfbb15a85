"""What a fault's `proof.py` is made of."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from genfix.support.record import Patch


class NotInThisRelease(Exception):
    """The release lacks the feature that a demonstration is about."""


class Demonstration(NamedTuple):
    title: str
    observe: Callable[[], Any]
    right: Any  # It is a value, or a function that works it out without the code in question.
    needs: tuple[str, ...]  # These are the import names of the optional packages that it uses.


def demonstrates(title: str, right: Any, needs: tuple[str, ...] = ()) -> Callable[[Callable[[], Any]], Demonstration]:
    return lambda observe: Demonstration(title, observe, right, needs)


def demonstrations_of(patch: Patch) -> list[Demonstration]:
    proof = importlib.import_module(f"{patch.home}.proof")
    return [value for value in vars(proof).values() if isinstance(value, Demonstration)]

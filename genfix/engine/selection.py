"""Turns names, from code or from the environment, into sets of patches."""

import os
from collections.abc import Iterable

from genfix.engine import OFF_WORDS, ON_WORDS
from genfix.engine.catalog import PATCHES

Names = str | Iterable[str] | None
EVERY_PATCH = frozenset(PATCHES)


def normalize(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def select(only: Names = None, skip: Names = None) -> frozenset[str]:
    """The patches in `only` (by default all) and not in `skip`."""
    chosen = EVERY_PATCH if only is None else _known(only)
    return chosen if skip is None else chosen - _known(skip)


def from_variable(variable: str, value: str | None = None) -> tuple[frozenset[str], list[str]]:
    """The patches that an environment variable names, and a complaint for each unknown name.

    A typo in a deployment must not stop the server, so the valid names still count.
    """
    words = {normalize(word) for word in (os.environ.get(variable, "") if value is None else value).split(",")}
    unknown = sorted(words - EVERY_PATCH - ON_WORDS - OFF_WORDS)
    names = EVERY_PATCH if words & ON_WORDS else EVERY_PATCH & words
    return names, [f"{variable} names an {_describe_unknown(word)}" for word in unknown]


def _known(names: str | Iterable[str]) -> frozenset[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str | bytes) else [names]
    known = set()
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"a patch name must be a string, not {type(name).__name__}: {name!r}")
        if normalize(name) not in PATCHES:
            raise ValueError(_describe_unknown(name))
        known.add(normalize(name))
    return frozenset(known)


def _describe_unknown(name: str) -> str:
    import difflib

    (nearest,) = difflib.get_close_matches(normalize(name), PATCHES, n=1, cutoff=0)
    return f"unknown patch {name!r}; did you mean {nearest!r}?"

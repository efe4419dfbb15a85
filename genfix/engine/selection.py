"""Turns names of patches and of groups, from code or from the environment, into sets of patches."""

import os
from collections.abc import Iterable

from genfix.engine import EFFECTS, OFF_WORDS, ON_WORDS, VERSIONS
from genfix.engine.catalog import PATCHES

Names = str | Iterable[str] | None
EVERY_PATCH = frozenset(PATCHES)
GROUPS = {
    **{effect: frozenset(name for name in PATCHES if PATCHES[name].effect == effect) for effect in EFFECTS},
    **{
        version: frozenset(name for name in PATCHES if PATCHES[name].added_in in VERSIONS[: index + 1])
        for index, version in enumerate(VERSIONS)
    },
}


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
    known = {word for word in words if word in PATCHES or word in GROUPS}
    names = EVERY_PATCH if words & ON_WORDS else _known(known)
    unknown = sorted(words - known - ON_WORDS - OFF_WORDS)
    return names, [f"{variable} names an {_describe_unknown(word)}" for word in unknown]


def _known(names: str | Iterable[str]) -> frozenset[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str | bytes) else [names]
    known: set[str] = set()
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"a patch name must be a string, not {type(name).__name__}: {name!r}")
        if (word := normalize(name)) not in PATCHES and word not in GROUPS:
            raise ValueError(_describe_unknown(name))
        known.update(GROUPS.get(word, [word]))
    return frozenset(known)


def _describe_unknown(name: str) -> str:
    import difflib

    if normalize(name).lstrip("v")[:1].isdigit():
        return f"unknown group {name!r}; the versions of genfix are {', '.join(VERSIONS)}"
    if close := difflib.get_close_matches(normalize(name), [*PATCHES, *EFFECTS], n=1, cutoff=0.7):
        return f"unknown {'group' if close[0] in GROUPS else 'patch'} {name!r}; did you mean {close[0]!r}?"
    return f"unknown patch or group {name!r}; `genfix explain` finds a patch by its symptom"

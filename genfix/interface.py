"""The verbs. Switching is process-wide. Wherever they take names of patches, they take groups too."""

import importlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from genfix.engine import needs, planning, too_early
from genfix.engine.catalog import PATCHES
from genfix.engine.core import ENGINE
from genfix.engine.problems import PatchError, logger
from genfix.engine.report import Report, State
from genfix.engine.selection import Names, select
from genfix.support.hits import counts


def apply(only: Names = None, skip: Names = None, *, strict: bool = False) -> Report:
    """Switch on the patches in `only` (by default all), leaving those in `skip` and all others as they are.

    A patch that the release needs goes in when its target is imported. `strict=True` imports the
    targets now, and raises `PatchError`, changing nothing, where genfix would otherwise warn.
    """
    names = select(only, skip)
    if strict and (objections := ENGINE.objections(names)):
        raise PatchError(" ".join(objections))
    ENGINE.select(lambda selection: selection | names)
    return ENGINE.refresh()


def revert(only: Names = None) -> Report:
    """Switch off the patches in `only` (by default all)."""
    names = select(only)
    ENGINE.select(lambda selection: selection - names)
    return ENGINE.refresh()


def patched(only: Names = None, skip: Names = None) -> AbstractContextManager[Report]:
    """A context with exactly this selection on. The earlier selection returns when it ends."""
    return _exactly(select(only, skip))


def status() -> Report:
    """The state of every patch, and the reason for it."""
    return ENGINE.refresh()


def hits() -> dict[str, int]:
    """For every patch, how many calls in this process have met its trigger. Any other call gave stock's result."""
    counted = counts()
    return {name: counted[name] for name in PATCHES}


def require(only: Names = None, *, strict: bool = False) -> None:
    """Raise `PatchError` unless each patch in `only` (by default all) that this release needs is live.

    If a live pipeline or PEFT model was made before one of them that cannot reach it, that is logged, or with
    `strict=True` raises too. It switches nothing. It imports transformers, to learn the release.
    """
    names = select(only)
    if planning.is_installed():
        importlib.import_module("transformers")
    report = ENGINE.refresh()
    if message := needs.shortfall(report, names, planning.find_release()):
        raise PatchError(message)
    if missed := too_early.missed_by(name for name in names if report[name].state is State.APPLIED):
        if strict:
            raise PatchError(too_early.describe(missed))
        logger.warning("genfix: %s", too_early.describe(missed))


@contextmanager
def _exactly(names: frozenset[str]) -> Iterator[Report]:
    try:
        with ENGINE.selecting(names):
            yield ENGINE.refresh()
    finally:
        ENGINE.refresh()

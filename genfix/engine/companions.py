"""Finds the companions that a selection lacks. genfix says so, and never switches one on unasked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from packaging.version import Version

from genfix.engine import releases
from genfix.engine.problems import logger
from genfix.engine.report import PatchStatus
from genfix.support.record import Patch

_logged: set[str] = set()
_is_unlogged: ContextVar[bool] = ContextVar("genfix_unlogged_companions", default=False)


def missing(
    patches: Mapping[str, Patch], selection: frozenset[str], release: Version | PatchStatus
) -> dict[str, list[str]]:
    """For each selected patch, its companions that the release needs and that are not selected."""
    if not isinstance(release, Version) or len(selection) == len(patches):
        return {}
    needed = {name for name, patch in patches.items() if releases.includes(patch.releases, release)}
    lacking = {
        name: [other for other in patch.companions if other in needed and other not in selection]
        for name, patch in patches.items()
        if name in selection and name in needed
    }
    return {name: others for name, others in lacking.items() if others}


def with_note(status: PatchStatus, lacking: list[str] | None) -> PatchStatus:
    if not lacking:
        return status
    return PatchStatus(status.state, f"{status.reason} Its companions are off: {', '.join(lacking)}.")


def log_once(lacking: dict[str, list[str]]) -> None:
    if not lacking or _is_unlogged.get():
        return
    pairs = "; ".join(f"{name} without {', '.join(others)}" for name, others in lacking.items())
    if pairs not in _logged:
        _logged.add(pairs)
        logger.warning("genfix: a call that one patch lets through can meet the fault of one that is off: %s.", pairs)


@contextmanager
def unlogged() -> Iterator[None]:
    """For the many selections that genfix itself tries, which are not the user's."""
    token = _is_unlogged.set(True)
    try:
        yield
    finally:
        _is_unlogged.reset(token)

"""What a release needs, and which of that is missing."""

from collections.abc import Iterable

from packaging.version import Version

from genfix.engine import companions, planning, releases
from genfix.engine.catalog import PATCHES
from genfix.engine.report import PatchStatus, Report, State
from genfix.engine.supported import OLDEST_RELEASE

_NOT_LIVE = (State.OFF, State.UNSUPPORTED, State.FAILED)


def is_needed(name: str, release: Version) -> bool:
    return releases.includes(PATCHES[name].releases, release)


def forecast(release: Version, selection: frozenset[str]) -> Report:
    """The report that a release would give, if its code is what its version promises."""
    if releases.is_too_old(release):
        too_old = PatchStatus(State.UNSUPPORTED, f"transformers {release} is older than {OLDEST_RELEASE}.")
        return Report(dict.fromkeys(PATCHES, too_old))
    off = PatchStatus(State.OFF, "This release needs it, and GENFIX or GENFIX_SKIP leaves it off.")
    lacking = companions.missing(PATCHES, selection, release)
    return Report(
        {
            name: planning.out_of_range(patch, release)
            or (
                companions.with_note(PatchStatus(State.APPLIED, patch.summary), lacking.get(name))
                if name in selection
                else off
            )
            for name, patch in PATCHES.items()
        }
    )


def shortfall(report: Report, names: Iterable[str], release: Version | PatchStatus) -> str | None:
    """A message that names each of `names` that is needed and not live."""
    names = set(names)
    if names and isinstance(release, PatchStatus):
        return f"No patch is live: {release.reason}"
    missing: dict[PatchStatus, list[str]] = {}
    for name, status in report.items():
        if name in names and status.state in _NOT_LIVE and isinstance(release, Version) and is_needed(name, release):
            missing.setdefault(status, []).append(name)
    groups = [f"{', '.join(group)} ({status.state}: {status.reason.rstrip('.')})" for status, group in missing.items()]
    return f"transformers {release} needs patches that are not live: {'; '.join(groups)}." if groups else None

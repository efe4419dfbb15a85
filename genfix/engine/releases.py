"""Which transformers releases genfix knows, and which of them a patch is for."""

from functools import cache

from packaging.version import Version

from genfix.engine.supported import NEWEST_SERIES, OLDEST_RELEASE
from genfix.support.record import Releases


@cache  # Each switch asks again, for every patch.
def includes(releases: Releases, version: Version) -> bool:
    """A development build or release candidate at either end counts as inside."""
    return Version(version.base_version) >= Version(releases.first) and (
        releases.fixed_in is None or version < Version(releases.fixed_in)
    )


def is_too_old(version: Version) -> bool:
    return not includes(Releases(OLDEST_RELEASE), version)


def is_untested(version: Version) -> bool:
    return version.release[:2] > Version(NEWEST_SERIES).release

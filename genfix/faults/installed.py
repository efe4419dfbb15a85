"""For a fault that nothing in the code shows, but only the release."""

from functools import cache

from packaging.version import Version


def is_before(release: str) -> bool:
    import transformers

    return precedes(transformers.__version__, release)


@cache
def precedes(version: str, other: str) -> bool:
    return Version(version).release < Version(other).release

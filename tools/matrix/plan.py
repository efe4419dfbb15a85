"""Chooses which patches run on which releases."""

from packaging.version import Version

from genfix.engine.catalog import PATCHES
from genfix.engine.releases import includes
from genfix.engine.supported import OLDEST_RELEASE
from tools.environments import ROOT, USUAL_RELEASES, in_order, numbers
from tools.matrix.results import TOGETHER


def quick(names, available):
    """By release, the patches that have an end of their range there. The usual releases get them all."""
    ends = {name: {*USUAL_RELEASES, *_range_ends(PATCHES[name], available)} for name in names}
    return {
        release: [name for name in names if release in ends[name]] for release in in_order(set().union(*ends.values()))
    }


def full(available):
    """Everything, on the last release of each minor series and on both sides of each end of a range."""
    last_of_series = {numbers(release)[:2]: release for release in _supported(available)}.values()
    ends = (end for patch in PATCHES.values() for end in _range_ends(patch, available))
    return {release: [*PATCHES, TOGETHER] for release in in_order({*last_of_series, *ends})}


def due(everything, by_release, named=(), changed_since=lambda commit: ()):
    """Of a full run's work, the checks that are missing, failed, named or out of date. New releases come first.

    `changed_since` gives the paths in genfix/ that have changed since a commit.
    """

    def is_due(release, name):
        found = by_release.get(release, {}).get(name)
        if name in named or release in named or not found or found["problems"]:
            return True
        return any(_reaches(path, release, name, by_release[release]) for path in changed_since(found["commit"]))

    work = {release: [name for name in names if is_due(release, name)] for release, names in everything.items()}
    return {release: work[release] for release in sorted(work, key=by_release.__contains__) if work[release]}


def test_files(name):
    if name == TOGETHER:
        own = {path for patch in PATCHES for path in test_files(patch)}
        return sorted({*ROOT.glob("tests/laws/test_*.py"), *ROOT.glob("tests/faults/**/test_*.py")} - own)
    *_, subject, folder = PATCHES[name].home.split(".")
    tests = ROOT / "tests" / "faults" / subject
    return [tests / f"test_{folder}.py", *sorted(tests.glob(f"test_{folder}_beside_*.py"))]


def _reaches(path, release, name, stored):
    """A patch's folder reaches its own check, the laws, and all on a release that gets it. Other code reaches all."""
    patch = next((patch for patch in PATCHES.values() if path.startswith(f"{patch.home.replace('.', '/')}/")), None)
    if patch is None or name in (patch.name, TOGETHER):
        return True
    return includes(patch.releases, Version(release)) or stored.get(patch.name, {}).get("verdict") == "fixed"


def _range_ends(patch, available):
    supported = _supported(available)
    for end in filter(None, (*patch.releases, *(patch.not_covered.releases if patch.not_covered else ()))):
        below = sum(numbers(release) < numbers(end) for release in supported)
        yield from supported[max(below - 1, 0) : below + 1]


def _supported(available):
    return [release for release in available if numbers(release) >= numbers(OLDEST_RELEASE)]

"""The docs and the catalogue give the same patches and releases."""

import re

import pytest
from packaging.version import Version

from genfix.engine import releases
from genfix.engine.catalog import PATCHES
from genfix.engine.supported import NEWEST_SERIES
from genfix.support.record import Releases
from tests.processes import ROOT
from tools import manual
from tools.matrix import plan, results


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_manual_is_not_stale():
    assert {name: page(name) for name in manual.pages()} == manual.pages(), "run `nox -s docs`"


@pytest.mark.parametrize(
    ("first", "fixed_in", "words"),
    [
        ("4.41.0", "4.50.0", "4.41 to 4.49"),
        ("4.57.1", "5.0.0", "4.57.1 to 4.57.6"),
        ("5.0.0", "5.1.0", "5.0"),
        ("4.54.0", "4.55.4", "4.54 to 4.55.3"),
        ("5.14.0", "5.14.1", "5.14.0"),
        ("4.40.0", None, "4.40 on"),
    ],
)
def test_a_range_names_its_last_release(first, fixed_in, words):
    assert manual.span(Releases(first, fixed_in)) == words


@pytest.mark.parametrize("name", PATCHES)
def test_the_last_full_run_agrees_with_the_record_or_the_page_says_that_it_has_changed(name):
    run, patch = results.load(), PATCHES[name]
    assert Version(run.releases[-1]).release[:2] == Version(NEWEST_SERIES).release
    if not run.has_only_range(name, patch.releases):
        assert f"`{name}`" in re.search("whose range has changed: (.*)", page("support.md"))[1]
        return
    ranges = {"fixed": [patch.releases], "not-covered": []}
    if gap := patch.not_covered:
        ranges["fixed" if gap.corrected_by else "not-covered"].append(gap.releases)
    for verdict, listed in ranges.items():
        inside = [r for r in run.releases if any(releases.includes(one, Version(r)) for one in listed)]
        assert run.releases_with(name, verdict) == inside


def test_the_whole_fault_in_the_guide_is_the_real_one():
    folder = ROOT / PATCHES["bad-words-start"].home.replace(".", "/")
    *files, tests = re.findall(r"```python\n(.*?)```", page("contributing.md"), re.DOTALL)
    assert files == [(folder / name).read_text(encoding="utf-8") for name in ("__init__.py", "fix.py", "proof.py")]
    (real_tests,) = plan.test_files("bad-words-start")
    assert all(test in real_tests.read_text(encoding="utf-8") for test in tests.split("\n\n\n"))

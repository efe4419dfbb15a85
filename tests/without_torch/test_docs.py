"""The docs and the catalogue give the same patches and releases."""

import re

import pytest
from packaging.version import Version

from genfix.engine import releases
from genfix.engine.catalog import PATCHES
from genfix.engine.supported import NEWEST_SERIES
from genfix.faults.record import Releases
from tests.processes import ROOT
from tools import manual
from tools.matrix import support_page


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_manual_is_not_stale():
    assert {name: page(name) for name in manual.pages()} == manual.pages(), "run `nox -s docs`"


def test_the_table_of_releases_is_what_the_evidence_says():
    assert page("support.md") == support_page.render(), "run `nox -s matrix`"


@pytest.mark.parametrize(
    ("first", "fixed_in", "words"),
    [
        ("4.41.0", "4.50.0", "4.41 to 4.49"),
        ("4.57.1", "5.0.0", "4.57.1 to 4.57.6"),
        ("5.0.0", "5.1.0", "5.0"),
        ("4.54.0", "4.55.4", "4.54 to 4.55.3"),
        ("4.40.0", None, "4.40 on"),
    ],
)
def test_a_range_names_its_last_release(first, fixed_in, words):
    assert manual.span(Releases(first, fixed_in)) == words


@pytest.mark.parametrize("name", PATCHES)
def test_the_measured_table_agrees(name):
    text, patch = page("support.md"), PATCHES[name]
    run = [Version(release) for release in re.findall(r"\d+\.\d+\.\d+", text.partition("were run\n")[2])]
    assert max(run).release[:2] == Version(NEWEST_SERIES).release
    fixed, not_covered = re.search(rf"^\| `{name}` \|(.*?)\|(.*?)\|", text, re.MULTILINE).groups()
    for cell, listed in ((fixed, patch.releases), (not_covered, patch.not_covered and patch.not_covered.releases)):
        inside = [str(release) for release in run if listed and releases.includes(listed, release)]
        assert cell.strip() == " to ".join(dict.fromkeys(inside[:1] + inside[-1:]))

"""The docs and the catalogue give the same patches and releases."""

import re

import pytest
from packaging.version import Version

from genfix.engine import releases
from genfix.engine.catalog import PATCHES
from genfix.engine.supported import NEWEST_SERIES
from tests.processes import ROOT
from tools import manual
from tools.matrix import support_page


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_manual_is_not_stale():
    assert page("patches.md") == manual.render(), "run `nox -s docs`"


def test_the_table_of_releases_is_what_the_evidence_says():
    assert page("support.md") == support_page.render(), "run `nox -s matrix`"


def test_each_patch_has_an_entry_with_its_releases():
    entries = dict(re.findall(r"^### `(.+)`\n\nReleases: (.+)$", page("patches.md"), re.MULTILINE))
    assert entries == {
        name: f"{patch.releases}." + (f" Not covered: {patch.not_covered.releases}." if patch.not_covered else "")
        for name, patch in PATCHES.items()
    }


@pytest.mark.parametrize("name", PATCHES)
def test_the_measured_table_agrees(name):
    text, patch = page("support.md"), PATCHES[name]
    run = [Version(release) for release in re.findall(r"\d+\.\d+\.\d+", text.partition("were run\n")[2])]
    assert max(run).release[:2] == Version(NEWEST_SERIES).release
    fixed, not_covered = re.search(rf"^\| `{name}` \|(.*?)\|(.*?)\|", text, re.MULTILINE).groups()
    for cell, listed in ((fixed, patch.releases), (not_covered, patch.not_covered and patch.not_covered.releases)):
        inside = [str(release) for release in run if listed and releases.includes(listed, release)]
        assert cell.strip() == " to ".join(dict.fromkeys(inside[:1] + inside[-1:]))

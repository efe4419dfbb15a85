"""Writes docs/patches.md from the faults' records: `nox -s docs`."""

import sys

from genfix.engine.catalog import PATCHES, by_subject
from tools.environments import ROOT

PAGE = ROOT / "docs" / "patches.md"
_FRAME = ROOT / "tools" / "patches.md.in"


def render():
    sections = []
    for title, names in by_subject(PATCHES).items():
        sections += [f"## {title}", *(_entry(PATCHES[name]) for name in names)]
    return _FRAME.read_text(encoding="utf-8").replace("{patches}", "\n\n".join(sections))


def _entry(patch):
    gap = f" Not covered: {patch.not_covered.releases}." if patch.not_covered else ""
    return f"### `{patch.name}`\n\nReleases: {patch.releases}.{gap}\n\n{sys.modules[patch.home].__doc__.strip()}"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")

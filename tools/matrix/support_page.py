"""Writes docs/support.md from the evidence."""

import textwrap
from itertools import groupby

from genfix.engine.catalog import PATCHES
from tools.environments import ROOT, in_order
from tools.matrix import evidence

PAGE = ROOT / "docs" / "support.md"
_COLUMNS = ("fixed", "not-covered", "not affected")


def render():
    seen = {name: evidence.load(name) for name in PATCHES}
    entries = [(name, entry) for name, of_patch in seen.items() for entry in of_patch.values()]
    releases = in_order({release for of_patch in seen.values() for release in of_patch})
    machines = "; ".join(sorted({entry["on"] for _, entry in entries}))
    forced = sum(entry.get("forced") == "applied" for _, entry in entries)
    misfits = sorted({f"`{name}`" for name, entry in entries if entry.get("forced", "applied") != "applied"})
    table = "\n".join(
        f"| `{name}` | " + " | ".join(_spans(releases, seen[name], verdict) for verdict in _COLUMNS) + " |"
        for name in PATCHES
    )
    together = evidence.load(evidence.TOGETHER)
    lacking = ", ".join(release for release in releases if release not in together)
    exceptions = f"\nIt has failed, or has not been run, on {lacking}." if lacking else ""
    series = groupby(releases, key=lambda release: release.split(".")[0])
    listing = "\n".join(textwrap.fill(f"- {', '.join(group)}", 120, subsequent_indent="  ") for _, group in series)
    return f"""# Tested releases

`nox -s matrix` writes this page, from the evidence in `tools/matrix/evidence/`. It ran on the CPU, with
{machines}.

## Patch by release

A release is in a row if the patch's tests passed there, and the doctor, with all patches on, agreed with its record.
Each cell gives the doctor's verdict, with equal neighbours among the {len(releases)} releases below merged.

| Patch | Fault seen, and fixed | Fault seen, not covered | No fault |
|---|---|---|---|
{table}

The law suite, which runs all patches together, passed on {len(together)} releases.{exceptions}

## Forks and development builds

On each release, every patch whose fault upstream has mended was also forced on: {forced} pairs of patch and release.
Every demonstration stayed right. Wherever the law suite ran, its outputs and random state stayed the same bit for bit.
Patches whose target no longer fitted on some release: {", ".join(misfits) or "none"}.

## The releases that were run

These are the last patch release of each minor series, and both sides of each end of a patch's range.

{listing}
"""


def _spans(releases, seen, verdict):
    runs = [list(run) for said, run in groupby(releases, lambda r: seen.get(r, {}).get("verdict")) if said == verdict]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)

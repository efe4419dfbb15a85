"""Writes docs/support.md from the results of a full run."""

from itertools import groupby

from genfix.catalog import PATCHES

_COLUMNS = ("fixed", "not-covered", "not affected")


def render(results):
    """`results` maps each release, oldest first, to what the probe found there."""
    versions = next(iter(results.values()))["versions"]
    forced = sum(len(result["forced"]) for result in results.values())
    misfits = sorted({name for result in results.values() for name in result["misfits"]})
    rows = [
        f"| `{name}` | " + " | ".join(_spans(results, name, verdict) for verdict in _COLUMNS) + " |" for name in PATCHES
    ]
    table = "\n".join(rows)
    series = groupby(results, key=lambda release: release.split(".")[0])
    listing = "\n".join(f"- {', '.join(releases)}" for _, releases in series)
    return f"""# Tested releases

`nox -s matrix` writes this page. It ran on the CPU, with torch {versions["torch"]} and Python {versions["python"]}.
On each of the {len(results)} releases listed below, the doctor found nothing wrong with genfix on, its verdicts agreed
with the catalogue, and the quick tests passed.

## Patch by release

Each cell gives the doctor's verdict for the releases that were run, with equal neighbours merged.

| Patch | Fault seen, and fixed | Fault seen, not covered | No fault |
|---|---|---|---|
{table}

## Forks and development builds

On each release, every patch whose fault upstream has mended was also forced on: {forced} pairs of patch and release.
Every demonstration stayed right, and the law suite's outputs and random state stayed the same bit for bit.
Patches whose target no longer fitted on some release: {", ".join(f"`{name}`" for name in misfits) or "none"}.

## The releases that were run

These are the last patch release of each minor series, and both sides of each end of a patch's range.

{listing}
"""


def _spans(results, name, verdict):
    runs = [list(run) for seen, run in groupby(results, lambda r: results[r]["verdicts"][name]) if seen == verdict]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)

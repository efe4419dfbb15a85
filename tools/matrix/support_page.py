"""Writes docs/support.md from the stored results."""

import json
import textwrap
from collections import Counter
from itertools import groupby

from genfix.engine.catalog import PATCHES
from tools.agree.reasons import REASONS
from tools.environments import ROOT
from tools.matrix.results import FAILED, TOGETHER

PAGE = ROOT / "docs" / "support.md"
_AGREEMENT = ROOT / "tools" / "agree" / "results.json"
_COLUMNS = ("fixed", "not-covered", "not affected", FAILED)


def render(run):
    releases, checks = run.releases, run.checks()
    table = "\n".join(
        f"| `{name}` | " + " | ".join(_spans(releases, run.releases_with(name, column)) for column in _COLUMNS) + " |"
        for name in PATCHES
    )
    failures = "".join(
        f"\n- `{name}` on {release}: {problem}." for release, name, found in checks for problem in found["problems"]
    )
    changed = [name for name, patch in PATCHES.items() if not run.has_only_range(name, patch.releases)]
    forced = [(name, found["forced"]) for _, name, found in checks if "forced" in found]
    misfits = sorted({name for name, state in forced if state != "applied"})
    series = groupby(releases, key=lambda release: release.split(".")[0])
    listing = "\n".join(textwrap.fill(f"- {', '.join(group)}", 120, subsequent_indent="  ") for _, group in series)
    missing = [release for release in run.planned if release not in releases]
    not_run = f"\nThese belong to that list, and were not run: {', '.join(missing)}.\n" if missing else ""
    commits = Counter(found["commit"] for *_, found in checks).most_common()
    by_commit = ", ".join(f"{count:,} at `{commit}`" for commit, count in commits)
    machines = sorted({found["machine"] for *_, found in checks if "machine" in found})
    return f"""# Tested releases

`nox -s matrix -- --full` writes this page. It ran on the CPU, with {"; ".join(machines)}.
A check is one patch on one release. By commit, these ran: {by_commit}.

Patches that are new since their checks, or whose range has changed: {_names(changed)}.

## Patch by release

Each cell gives the doctor's verdict with all patches on, with equal neighbours among the {len(releases)} releases below
merged. A release has failed if one of the patch's tests failed there, or if the verdict contradicts the patch's record.

| Patch | Fault seen, and fixed | Fault seen, not covered | No fault | Failed |
|---|---|---|---|---|
{table}

The law suite, which runs all patches together, passed on {len(run.releases_with(TOGETHER, "passed"))} releases.
{f"These checks failed:{chr(10)}{failures}" if failures else "No check failed."}

Continuous batching needs an accelerator on 5.3. There the whole was not run, but only the parts that genfix wraps. On
4.57 and 5.0 it runs on the CPU once it is given a figure for the free memory.

## Agreement between releases

{_agreement(json.loads(_AGREEMENT.read_bytes()))}

## Forks and development builds

On each release, every patch whose fault upstream has fixed was also forced on:
{sum(state == "applied" for _, state in forced)} pairs of patch and release.
Its demonstrations must stay right there, and the law suite's outputs and random state must stay the same bit for bit.
Patches whose target no longer fitted on some release: {_names(misfits)}.

## The releases that were run

These are the last patch release of each minor series, and both sides of each end of a patch's range.

{listing}
{not_run}"""


def _agreement(run):
    rows = (f"| {release} | {' | '.join(map(str, counts.values()))} |" for release, counts in run["counts"].items())
    reasons = (f"| {' to '.join(dict.fromkeys(reason[:2]))} | {reason.text} |" for reason in REASONS)
    return f"""`nox -s agree -- --store` ran {run["programs"]} programs of the search, from seed {run["seed"]},
with the same weights on each release. They call `generate()`, the pipelines and Whisper, with pictures too, and none
samples. A program is compared if the newest release's patched answer is right by the oracle, and the release has its
model. A call that raises is no silent difference.

| Release | Compared | Differ on stock | Differ with genfix | Of those, with a reason below |
|---|---|---|---|---|
{chr(10).join(rows)}

| Releases | Reason for a difference |
|---|---|
{chr(10).join(reasons)}"""


def _names(names):
    return ", ".join(f"`{name}`" for name in names) or "none"


def _spans(releases, chosen):
    runs = [list(run) for is_chosen, run in groupby(releases, chosen.__contains__) if is_chosen]
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)

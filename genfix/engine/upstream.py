"""The verdicts on upstream's changes to generation since 4.49. docs/upstream.md gives the method."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple

MEANINGS = {
    "patched": "corrected by a patch",
    "left": "left, with the reason",
    "hardware": "needs hardware that genfix is not tested on",
    "unreleased": "never in a release",
    "feature": "a missing feature",
    "no-fault": "no fault of results",
}


class Change(NamedTuple):
    number: str  # A pull request's, or a commit's hash. It is empty for a change that is known only from the wheels.
    release: str  # The first that has the change.
    verdict: str
    patches: tuple[str, ...]
    text: str


@cache
def changes() -> tuple[Change, ...]:
    lines = files(__package__).joinpath("upstream.tsv").read_text(encoding="utf-8").splitlines()
    rows = csv.reader(lines[1:], delimiter="\t", quoting=csv.QUOTE_NONE)
    return tuple(
        Change(number, release, verdict, tuple(names.split()), text) for number, release, verdict, names, text in rows
    )

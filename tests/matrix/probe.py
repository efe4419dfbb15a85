"""Prints, as JSON, what the doctor finds on the imported release, and whether the catalogue agrees."""

import json
import sys
import warnings

import genfix
from genfix.cli.common import load_transformers, versions
from genfix.report import State, broken
from genfix.selection import EVERY_PATCH

_AGREEING_VERDICT = {State.APPLIED: "fixed", State.NOT_NEEDED: "not affected", State.NOT_COVERED: "not-covered"}


def probe():
    from genfix.doctor import examine
    from tests.support import forced

    findings = list(examine(EVERY_PATCH))
    problems = [
        f"{finding.patch} is {finding.status.state}, but the doctor says {finding.verdict.value}"
        for finding in findings
        if _AGREEING_VERDICT.get(finding.status.state) != finding.verdict
    ]
    unneeded = frozenset(finding.patch for finding in findings if finding.status.state is State.NOT_NEEDED)
    with forced():
        under_force = list(examine(EVERY_PATCH))
        misfits = broken(genfix.status())
    problems += [f"with all patches forced, {f.patch} is {f.verdict.value}" for f in under_force if f.is_wrong]
    return {
        "versions": versions(),
        "verdicts": {finding.patch: finding.verdict.value for finding in findings},
        "forced": [f.patch for f in under_force if f.patch in unneeded and f.status.state is State.APPLIED],
        "misfits": list(misfits),
        "problems": problems,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    genfix.apply()  # before any import of transformers, so that the import hooks are tried too
    if not load_transformers():
        sys.exit(1)
    print(json.dumps(probe()))

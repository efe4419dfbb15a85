"""On the imported release: the doctor and the tests for each patch given. It writes what it found, as JSON."""

import json
import platform
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import genfix
from genfix import State
from genfix.engine.catalog import PATCHES

_AGREEING_VERDICT = {State.APPLIED: "fixed", State.NOT_NEEDED: "not affected", State.NOT_COVERED: "not-covered"}


def ask_the_doctor(name):
    """With all patches on, as the catalogue has it, and then also where upstream has fixed their faults."""
    from genfix.verify.doctor import examine
    from tests.support import forced, shows_the_example

    everything = frozenset(genfix.status())
    before = genfix.hits()
    (finding,) = examine(frozenset([name]), beside=everything)
    found, problems = {"verdict": finding.verdict.value}, []
    stand_in = PATCHES[name].not_covered.corrected_by if finding.status.state is State.NOT_COVERED else None
    if finding.verdict == "fixed" and genfix.hits()[stand_in or name] == before[stand_in or name]:
        problems.append("it changed a result, and counted no hit")
    if finding.verdict != ("fixed" if stand_in else _AGREEING_VERDICT.get(finding.status.state)):
        problems.append(f"it is {finding.status.state}, but the doctor says {finding.verdict.value}")
    if not shows_the_example(finding):
        problems.append("its example is not what the doctor shows")
    if finding.status.state is State.NOT_NEEDED:
        with forced():
            (finding,) = examine(frozenset([name]), beside=everything)
        if finding.status.state is not State.NOT_NEEDED:
            found["forced"] = finding.status.state.value
        if finding.is_wrong:
            problems.append(f"when it is forced, the doctor says {finding.verdict.value}")
    return found, problems


class Outcomes:
    """A pytest plugin."""

    def __init__(self):
        self.by_file = defaultdict(Counter)

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self.by_file[report.nodeid.partition("::")[0]][report.outcome] += 1


def probe(tests_by_name):
    genfix.apply()  # before any import of transformers, so that the import hooks are tried too
    import torch

    seen = {name: ask_the_doctor(name) if name in genfix.status() else ({}, []) for name in tests_by_name}
    genfix.revert()
    outcomes, files = Outcomes(), [file for files in tests_by_name.values() for file in files]
    pytest.main(["-q", "--tb=short", "--show-capture=no", "--continue-on-collection-errors", *files], [outcomes])

    results, machine = {}, f"torch {torch.__version__} and Python {platform.python_version()}"
    for name, (found, problems) in seen.items():
        counts = sum((outcomes.by_file[file] for file in tests_by_name[name]), Counter())
        problems += [f"{file} did not run" for file in tests_by_name[name] if not outcomes.by_file[file]]
        problems += [f"{counts['failed']} tests failed"] if counts["failed"] else []
        results[name] = {**found, "problems": problems, "machine": machine}
    return results


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    Path(sys.argv[2]).write_text(json.dumps(probe(json.loads(sys.argv[1]))))

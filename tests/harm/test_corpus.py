"""Programs of the search that tell some fix from a broken one. `nox -s corpus` keeps them, by release.

A result is checked against stock's or the oracle's. Only which patches act, and at what cost, is on record.
"""

import pytest

from tests.support import RELEASE
from tools.corpus import entries
from tools.search.trial import Trial


@pytest.mark.parametrize(
    ("program", "calls"),
    [pytest.param(*entry, id=f"line {line}") for line, entry in enumerate(entries.load(str(RELEASE)), start=1)],
)
def test_the_calls_end_as_on_record(program, calls):
    trial = Trial(program)
    assert (trial.harm(), trial.calls()) == (None, calls)

"""The search's kept programs that end without an error. A fix that probes the model must not be misled by rounding."""

import pytest
import torch

import genfix
from tests.support import DTYPE, RELEASE
from tools.corpus import entries
from tools.search.outcomes import Grade
from tools.search.trial import KINDS, run_as_switched


def programs(ending):
    chosen = [
        pytest.param(program, id=f"line {line}")
        for line, (program, calls) in enumerate(entries.load(str(RELEASE)), start=1)
        if all(call["ends"] == ending for call in calls)
    ]
    return pytest.mark.parametrize("program", chosen)


def outcomes(program, only=None):
    with genfix.patched(only=only):
        found = run_as_switched(program)
    if found[-1].error:
        raise found[-1].error
    return found


@programs("as stock")
def test_a_call_keeps_stocks_bits(program):
    for patched, stock in zip(outcomes(program), outcomes(program, []), strict=True):
        assert patched.is_identical_to(stock)


@programs("right")
def test_a_corrected_call_completes_and_in_float32_is_right(program):
    for outcome in outcomes(program):
        if DTYPE is torch.float32:  # The oracle's tolerance is made for that.
            with torch.no_grad():
                assert KINDS[program["kind"]].grade(program, outcome.value) is Grade.RIGHT

"""Runs the programs of `found/`."""

import pytest

from tests.harm.found import LOOKUP, REPEATING, cache, corrected, found, with_drafts, with_media, without_drafts
from tests.support import since
from tools.search.trial import Trial


@pytest.mark.parametrize("program", [*without_drafts.PROGRAMS, *with_drafts.PROGRAMS, *with_media.PROGRAMS])
def test_no_harm(program):
    trial = Trial(program)
    assert not isinstance(trial.patched[-1].error, ImportError), "an adapter needs peft, which `nox -s harm` adds"
    finding = trial.finding()
    assert finding.harm is None, finding.details


@pytest.mark.parametrize("program", corrected.PROGRAMS)
def test_genfix_stands_aside_no_further_than_it_must(program):
    assert [call["ends"] for call in Trial(program).calls()] == ["right"]


@since("5.26.0")
def test_a_gap_does_not_make_a_whole_prompt_look_like_a_new_turn():
    (program,) = found(("5.26.0",), "zamba", LOOKUP, row=REPEATING, padding="gap", cache=cache(1)).values
    assert [call["ends"] for call in Trial(program).calls()] == ["as the plain loop"]  # A gap moves a convolution.

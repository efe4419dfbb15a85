"""Runs the programs of `found/`."""

import pytest

from tests.harm.found import corrected, with_drafts, with_media, without_drafts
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

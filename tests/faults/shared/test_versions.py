"""Comparisons of releases."""

import pytest
import transformers

from genfix import toys
from genfix.support import versions
from genfix.support.versions import is_before, precedes
from tests.support import since, within


def test_a_release_does_not_precede_itself_and_a_development_build_counts_as_its_release():
    assert [precedes(version, "4.50.0") for version in ("4.9.0", "4.50.0.dev0", "4.50.0")] == [True, False, False]
    assert (is_before("99"), is_before(transformers.__version__)) == (True, False)


@pytest.mark.parametrize(
    ("probe", "releases"),
    [
        (versions.dynamic_cache_takes_a_config, ["4.56.0"]),
        (versions.checks_drafts_for_a_stop, ["4.40.0", "5.18.0"]),
    ],
)
def test_a_probe_agrees_with_the_release_that_it_stands_for(probe, releases):
    assert probe() is within(*releases)


@pytest.mark.parametrize(
    ("probe", "releases"),
    [
        (versions.has_vectorized_beam_search, ["4.50.0"]),
        (versions.loads_old_modes_from_the_hub, ["4.57.0"]),
        (versions.has_prefill_method, ["5.0.0"]),
        (versions.passes_next_sequence_length, ["5.3.0"]),
        (versions.computes_cache_position, ["4.41.0", "5.4.0"]),
    ],
)
@since("4.41.0")
def test_a_probe_of_a_model_agrees_with_the_release_that_it_stands_for(probe, releases):
    assert probe(toys.random_model()) is within(*releases)


@pytest.mark.parametrize(
    ("release", "is_inside"), [("4.47.1", False), ("4.48.0", True), ("4.48.1", True), ("4.48.2", False)]
)
def test_a_range_has_its_first_release_and_not_the_one_with_the_fix(release, is_inside, monkeypatch):
    monkeypatch.setattr("transformers.__version__", release)
    assert versions.is_within("4.48", "4.48.2") is versions.gemma_2_never_slides() is is_inside


def test_a_loop_has_drafts_by_either_of_its_arguments():
    calls = [{"candidate_generator": None}, {"inputs_tensor": None}, {"generation_config": None}]
    assert list(map(versions.has_drafts, calls)) == [True, True, False]

"""Each beam is traced to the row that it continues."""

import pytest
import torch
from transformers import GenerationConfig

from genfix import toys
from genfix.support.beams import BeamParents, runs_past_stop_strings, uses_beam_scorer
from tests.faults.caches.loops import as_in_a_call_with
from tests.support import within


def test_a_parent_is_a_row_of_the_same_input_even_if_the_search_writes_into_its_ids():
    parents, ids = BeamParents(3), torch.tensor([[1, 2], [1, 3], [4, 3], [4, 3], [1, 2], [1, 3]])
    assert parents.of(ids) is None
    rows = torch.tensor([2, 1, 1, 5, 3, 4])
    following = torch.cat([ids[rows], rows[:, None]], 1)
    ids.zero_()
    assert parents.of(following).tolist() == rows.tolist()


@pytest.mark.parametrize("mode", [{"num_beam_groups": 2}, {"force_words_ids": [[5]]}, {"constraints": [object()]}])
def test_which_modes_run_on_the_scorer(mode):
    model = toys.random_model()
    assert uses_beam_scorer(model, {"num_beams": 2, **mode}.get)
    assert uses_beam_scorer(model, {"num_beams": 2, "num_beam_groups": 1}.get) is not within("4.50.0")


@pytest.mark.parametrize("beams", [None, 1])
def test_one_beam_needs_no_scorer(beams):
    assert not uses_beam_scorer(toys.random_model(), {"num_beams": beams, "force_words_ids": [[5]]}.get)


@pytest.mark.parametrize(
    ("options", "is_corrected", "runs_past"),
    [
        ({}, True, False),
        ({}, False, not within("4.50.0")),
        ({"pad_token_id": None}, True, not within("4.50.0")),
        ({"num_beam_groups": 2}, True, True),
        ({"num_beam_groups": 2, "stop_strings": None}, False, False),
        ({"num_beams": 1}, False, False),
    ],
)
def test_only_plain_beams_with_a_pad_token_are_kept_from_running_past_a_stop_string(options, is_corrected, runs_past):
    config = GenerationConfig()
    vars(config).update({"num_beams": 2, "stop_strings": ["sky"], "pad_token_id": 0, **options})
    with as_in_a_call_with(*["scorer-stop-strings"] * is_corrected):
        assert runs_past_stop_strings(toys.random_model(), config) is runs_past

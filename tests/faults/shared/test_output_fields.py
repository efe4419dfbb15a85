"""The fields of generate()'s output are held back from a pipeline, and put into its records."""

import pytest
import torch

from genfix import toys
from genfix.support.pipelines.candidates import InputFields
from genfix.support.pipelines.output_fields import FieldCollector, add_to_records
from genfix.support.versions import hooks_take_kwargs
from tests.support import within

ROWS = torch.tensor([[5, 6], [5, 7]])


@pytest.fixture
def collector():
    return FieldCollector(toys.pipeline(toys.random_model()), "list")


@pytest.mark.parametrize(
    ("output", "names"), [(ROWS, []), ({"audio": ROWS}, []), ({"sequences": ROWS, "scores": None}, ["sequences"])]
)
def test_only_the_values_of_an_output_with_sequences_are_fields(collector, output, names):
    assert collector.generate(lambda: output) is output
    assert list(collector.fields) == names


@pytest.mark.parametrize(("returned", "counts"), [(None, [1, 1]), (2, [2])])
def test_the_number_of_inputs_follows_from_the_number_of_candidates(collector, returned, counts):
    collector.generate(lambda **_: {"sequences": ROWS}, num_return_sequences=returned)
    assert [len(fields.candidates) for fields in collector.by_input(1)] == counts


@pytest.mark.parametrize("groups", [None, 1, 2])
@pytest.mark.parametrize(
    ("options", "needs_paths"),
    [
        ({}, True),
        ({"return_dict_in_generate": False}, False),
        ({"output_scores": True}, False),
        ({"output_logits": False}, False),
        ({"num_beams": 1}, False),
    ],
    ids=str,
)
def test_scores_are_borrowed_only_for_the_paths_of_the_old_scorer(groups, options, needs_paths):
    def generate(**call):
        seen.extend([call["output_scores"], bool(pipe.model._forward_hooks)])
        return dict.fromkeys(("sequences", "scores", "sequences_scores", "beam_indices"), ROWS)

    seen, collector = [], FieldCollector(pipe := toys.pipeline(toys.random_model()), "list")
    asked = {"return_dict_in_generate": True, "output_logits": True, "output_scores": False, "num_beams": 2} | options
    collector.generate(generate, num_beam_groups=groups, **asked)
    borrows = needs_paths and (groups == 2 or not within("4.50.0"))
    casts = borrows and groups == 2 and within("4.45.0") and hooks_take_kwargs(pipe.model)
    assert seen == [borrows or asked["output_scores"], casts]
    assert list(collector.fields)[1:] == (["paths"] if borrows else ["scores", "sequences_scores", "beam_indices"])


def test_the_records_of_several_inputs_get_their_fields_last_and_in_order():
    records = [{"rank": None, "text": "a"}, {"text": "b"}]
    add_to_records(records, [InputFields([{"rank": rank}], ()) for rank in range(2)])
    assert [list(record.items()) for record in records] == [[("text", "a"), ("rank", 0)], [("text", "b"), ("rank", 1)]]

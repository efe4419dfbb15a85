"""The fields of each candidate follow what a subclass has done to the sequences."""

import math

import pytest
import torch

from genfix.support.pipelines.candidates import InputFields, split_by_input
from tests.support import assert_identical

ROWS = torch.tensor([[5, 6], [5, 7], [5, 8]])
SCORES = torch.tensor([[1.0, math.nan], [0.0, -math.inf]])


@pytest.mark.parametrize(
    ("arrived", "order"),
    [
        (ROWS, [0, 1, 2]),
        (ROWS[[2, 0, 1]], [2, 0, 1]),
        (ROWS[None, [2, 0, 1]], [2, 0, 1]),
        (ROWS[[2, 0, 0]], [0, 1, 2]),
        (ROWS[[2, 0]], [0, 1, 2]),
        (ROWS[0], [0, 1, 2]),
        (ROWS.flip(0).tolist(), [0, 1, 2]),
        (None, [0, 1, 2]),
    ],
)
def test_only_the_same_rows_in_another_order_reorder_the_fields(arrived, order):
    fields = InputFields([{"rank": rank} for rank in range(3)], (), ROWS)
    assert [candidate["rank"] for candidate in fields.matched_to(arrived, {}).candidates] == order


def test_equal_candidates_keep_their_own_fields():
    fields = InputFields([{"rank": 0}, {"rank": 1}], (), ROWS[[0, 0]])
    assert fields.matched_to(ROWS[[0, 0]], {}).candidates == fields.candidates


@pytest.mark.parametrize(
    ("arrived", "is_kept"),
    [
        (SCORES.clone(), True),
        (SCORES.double()[None], True),
        (SCORES * 1.001, False),
        (SCORES + 0.001, False),
        (SCORES[:1], False),
        (SCORES.repeat(2, 1), False),
        (SCORES.tolist(), False),
        (None, False),
    ],
)
def test_a_field_is_left_to_a_subclass_that_has_changed_any_of_its_values(arrived, is_kept):
    fields = InputFields([{"scores": 1, "other": 2}], (), passed_on={"scores": SCORES})
    (candidate,) = fields.matched_to(None, {"scores": arrived}).candidates
    assert list(candidate) == ["scores"] * is_kept + ["other"]


def test_logits_by_block_stay_blocks_and_no_steps_stay_none():
    blocks = (torch.rand(2, 3, 4), torch.rand(2, 1, 4))
    _, second = split_by_input({"sequences": ROWS[:2], "logits": blocks, "scores": ()}, 2, 1, 1, "list")
    assert_identical(list(second.for_records()), [{"logits": tuple(block[1].cpu() for block in blocks), "scores": ()}])


@pytest.mark.parametrize(("inputs", "right"), [(4, [None] * 4), (2, [[[0], [1]], [[2], [3]]])])
def test_the_order_of_several_candidates_is_noted_in_a_copy(inputs, right):
    sequences = torch.arange(4)[:, None]
    split = split_by_input({"sequences": sequences}, inputs, 0, 1, "list")
    sequences.zero_()
    assert [None if fields.sequences is None else fields.sequences.tolist() for fields in split] == right

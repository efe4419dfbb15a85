"""Padding moves to the left in all that goes by position, in a copy."""

import pytest
import torch

from genfix.support.pipelines.left_padding import is_padded_on_the_right, padded_on_the_left
from tests.support import assert_identical


@pytest.mark.parametrize(
    ("mask", "expected"), [([[1, 1, 0]], True), ([[1, 0, 1]], False), ([[0, 1]], False), ([[]], False)]
)
def test_only_the_last_position_tells(mask, expected):
    assert is_padded_on_the_right({"attention_mask": torch.tensor(mask)}) is expected
    assert not is_padded_on_the_right({})


def test_long_rows_keep_their_order_and_other_inputs_stay():
    def batch(ids):
        tiles = ids[..., None, None].expand(-1, -1, 2, 3)
        return {"input_ids": ids, "attention_mask": ids.sign(), "cross_attention_mask": tiles, "other": torch.eye(2)}

    text = list(range(1, 41))
    right, left = torch.tensor([[*text, 0, 0], [*text, 41, 42]]), torch.tensor([[0, 0, *text], [*text, 41, 42]])
    inputs = batch(right) | {"prompt_text": "x"}
    assert_identical(padded_on_the_left(inputs), batch(left) | {"prompt_text": "x"})
    assert inputs["input_ids"] is right

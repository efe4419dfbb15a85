import pytest
import torch
import transformers

import genfix
from tests.support import (
    assert_stands_aside,
    fails,
    hits_of,
    mends,
    since,
)

PATCH = "bias-token-zero"
pytestmark = since("4.45.0")


def biased(sequence_bias):
    return transformers.SequenceBiasLogitsProcessor(sequence_bias)(torch.tensor([[4, 0]]), torch.zeros(1, 4)).tolist()


def test_near_miss_no_token_0():
    assert_stands_aside(lambda: biased([[[1], 2.0]]), PATCH)


def test_a_negative_id_is_still_refused():
    with genfix.patched(only=[PATCH]), pytest.raises(ValueError, match="integers"):
        biased([[[0, -1], 2.0]])


@mends(PATCH)
def test_the_token_0_is_biased_and_is_a_prefix():
    assert biased([[[0], 1.0], [[0, 2], -3.0]]) == [[1, 0, -3, 0]]


@pytest.mark.parametrize("entry", [[[0], 1.0, 2.0], [[0]], [(0,), 1.0], 0])
def test_near_miss_an_entry_that_is_no_pair_is_left_to_stock(entry):
    assert not hits_of(PATCH, lambda: fails(biased, [[[0], 1.0], entry]))

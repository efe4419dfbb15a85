import math

import pytest
import torch
from transformers import SequenceBiasLogitsProcessor

from genfix import toys
from tests.support import SCORED, assert_same_as_stock, assert_stands_aside, embedded, mends

PATCH = "bad-words-start"


@pytest.mark.parametrize("context", [[4], [4, 5], [4, 4, 5], [5, 5, 6]])
def test_near_miss_a_context_that_is_longer_than_the_prefix_or_another(context):
    biases, scores = {(5, 7): 1.0, (5, 6, 8): -2.0}, torch.randn(1, 10)
    assert_same_as_stock(lambda: SequenceBiasLogitsProcessor(biases)(torch.tensor([context]), scores), PATCH)


@pytest.mark.parametrize("context", [[5], [5, 6], [4, 5, 6]])
@mends(PATCH)
def test_each_bias_applies_exactly_when_the_context_ends_in_its_prefix(context):
    biases = {(1,): 0.5, (5, 7): 1.0, (5, 6, 7): 2.0, (6, 7): 4.0, (4, 5, 6, 8): -8.0, (0, 5, 9): 16.0}
    expected = [0.0] * 10
    for (*prefix, token), bias in biases.items():
        expected[token] += bias * (len(prefix) <= len(context) and context[len(context) - len(prefix) :] == prefix)
    assert SequenceBiasLogitsProcessor(biases)(torch.tensor([context]), torch.zeros(1, 10))[0].tolist() == expected


@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}, {"do_sample": True, "top_k": 0}])
@mends(PATCH)
def test_a_ban_holds_at_the_decoders_first_step(mode):
    model = toys.random_model("t5")
    output = model.generate(**toys.batch(model, [5, 6]), bad_words_ids=[[0, 7]], max_new_tokens=1, **mode, **SCORED)
    assert output.scores[0][0, 7] == -math.inf


@mends(PATCH)
def test_a_ban_holds_on_the_first_words_after_an_embedded_prompt():
    model = toys.scripted_model("one two", choices={"two": {"three": 2.0, "four": 1.0}})
    inputs = embedded(model, toys.batch(model, toys.tokens("the one")))
    assert (
        toys.spell(model.generate(**inputs, bad_words_ids=[toys.tokens("two three")], max_new_tokens=2)[0])
        == "two four"
    )


def test_near_miss_no_sequence_is_one_longer_than_the_context():
    processor = SequenceBiasLogitsProcessor({(5, 7): 1.0, (5, 6, 8, 9): -2.0})
    assert_stands_aside(lambda: processor(torch.tensor([[4, 5]]), torch.zeros(1, 10)), PATCH)


@mends(PATCH)
def test_the_column_that_it_adds_matches_no_token():
    biases = {(5, 2): 1.0, (0, 5, 3): 1.0, (1, 5, 3): 1.0}
    assert SequenceBiasLogitsProcessor(biases)(torch.tensor([[5]]), torch.zeros(1, 6)).tolist() == [[0, 0, 1, 0, 0, 0]]

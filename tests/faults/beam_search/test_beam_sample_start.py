import pytest
import torch

import genfix
from genfix import toys
from genfix.faults.beam_search.beam_sample_start.fix import _OneBeamAtFirst
from tests.support import (
    assert_same_as_stock,
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "beam-sample-start"


def answers(**options):
    return toys.answers(toys.random_model(eos=None), *["one two"] * 10, max_new_tokens=2, **options)


@pytest.mark.parametrize("options", [{"num_beams": 3}, {"do_sample": True}])
def test_near_miss_beams_or_sampling_alone(options):
    assert_stands_aside(lambda: answers(**options), PATCH)


@mends(PATCH)
def test_the_beams_of_one_input_all_differ():
    found = answers(num_beams=3, num_return_sequences=3, do_sample=True)
    assert all(len(set(found[start : start + 3])) == 3 for start in range(0, 30, 3))


@only_where_needed(PATCH)
def test_near_miss_too_few_tokens_are_allowed_for_one_beam():
    few = {"prefix_allowed_tokens_fn": lambda *_: [14, 15], "num_return_sequences": 4}
    assert_same_as_stock(lambda: answers(num_beams=4, do_sample=True, **few), PATCH)


@mends(PATCH)
def test_just_enough_tokens_are_allowed_for_one_beam():
    found = answers(
        num_beams=2, num_return_sequences=2, do_sample=True, prefix_allowed_tokens_fn=lambda *_: [5, 6, 7, 8]
    )
    assert all(found[start] != found[start + 1] for start in range(0, 20, 2))


def test_every_beam_goes_on_after_the_first_step():
    genfix.apply(PATCH)
    firsts = [text.split()[:1] for text in answers(num_beams=2, num_return_sequences=2, do_sample=True)]
    assert firsts[::2] != firsts[1::2]


def test_only_the_first_beam_of_each_input_starts_alive():
    prompts = torch.full((6, 2), 5)
    scores = _OneBeamAtFirst(3, prompts)(prompts, torch.zeros(6, 8))
    assert scores[:, 0].eq(0).tolist() == [True, False, False] * 2

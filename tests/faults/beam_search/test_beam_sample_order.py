import pytest
import torch

from genfix import toys
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    embedded,
    hits_of,
    mends,
    only_where_needed,
    outcome,
    within,
)

PATCH = "beam-sample-order"
ONWARD = {"one": 0.0, "two": 0.0, "three": 0.0}


def draws():
    model = toys.scripted_model(choices={":": {"</s>": 0.1, **ONWARD}, **dict.fromkeys(ONWARD, ONWARD)})
    options = {"num_beams": 2, "do_sample": True, "length_penalty": 0.0, "max_new_tokens": 2}
    return model.generate(**toys.batch(model, *[toys.tokens(":")] * 30), **options, **SCORED)


def test_near_miss_beam_search_keeps_its_bits():
    model = toys.random_model()
    inputs = toys.batch(model, [5, 6])
    assert_stands_aside(lambda: model.generate(**inputs, num_beams=3, max_new_tokens=4, **SCORED), [PATCH])


def guided(count):
    model, options = toys.random_model(eos=None), {"num_beams": 2, "do_sample": True, "guidance_scale": 2.0}
    return model.generate(**toys.batch(model, [5, 6]), **options, max_new_tokens=count, **SCORED)


def test_near_miss_guidance_that_would_not_follow_the_beams():
    assert_stands_aside(lambda: guided(3), [PATCH])


@only_where_needed(PATCH)
@pytest.mark.parametrize(("count", "helped_by"), [(2, []), (3, ["guidance-rows"])])
def test_guided_candidates_are_ranked_where_guidance_is_right_in_any_order(count, helped_by):
    assert hits_of(PATCH, lambda: guided(count), helped_by)


@mends(PATCH)
def test_the_best_of_four_live_candidates_always_wins():
    output = draws()
    assert output.sequences[:, 1].tolist() == [toys.EOS] * 30
    close(output.sequences_scores, [torch.tensor([0.1, 0, 0, 0]).log_softmax(0)[0]] * 30)


def test_the_patch_draws_nothing_itself():
    assert torch.equal(outcome(draws, [PATCH])[1], outcome(draws, [])[1])


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("options", "helped_by", "is_ranked"),
    [
        ({"encoder_repetition_penalty": 1.5}, [], within("5.19.0")),
        ({"encoder_repetition_penalty": 1.5}, ["encoder-penalty-rows"], True),
        ({"encoder_repetition_penalty": 1.0}, [], True),
        ({"is_assistant": True, "assistant_confidence_threshold": 0}, [], False),
    ],
)
def test_candidates_keep_stocks_order_beside_a_misplaced_penalty_and_in_an_assistant(options, helped_by, is_ranked):
    model = toys.random_model(eos=None)
    vars(model.generation_config).update(options, _from_model_config=False)
    call = {**toys.batch(model, [5]), "num_beams": 2, "do_sample": True, "max_new_tokens": 2}
    assert hits_of(PATCH, lambda: model.generate(**call), helped_by) == is_ranked


@only_where_needed(PATCH)
def test_candidates_are_ranked_beside_a_penalty_that_has_no_prompt_to_read():
    model, options = toys.random_model(eos=None), {"num_beams": 2, "do_sample": True, "max_new_tokens": 2}
    inputs = embedded(model, toys.batch(model, [5]))
    assert hits_of(PATCH, lambda: model.generate(**inputs, **options, encoder_repetition_penalty=1.5))

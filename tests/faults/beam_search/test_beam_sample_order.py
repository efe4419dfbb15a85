import torch

from genfix import toys
from tests.support import SCORED, assert_stands_aside, close, mends, outcome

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


@mends(PATCH)
def test_the_best_of_four_live_candidates_always_wins():
    output = draws()
    assert output.sequences[:, 1].tolist() == [toys.EOS] * 30
    close(output.sequences_scores, [torch.tensor([0.1, 0, 0, 0]).log_softmax(0)[0]] * 30)


def test_the_patch_draws_nothing_itself():
    assert torch.equal(outcome(draws, [PATCH])[1], outcome(draws, [])[1])

"""`explicit-config` makes no call raise that works on stock."""

import pytest
import torch
from transformers import GenerationConfig

import genfix
from genfix.verify import toys
from tests.support import assert_stands_aside, only_where_needed

PATCH = "explicit-config"
pytestmark = only_where_needed(PATCH)


def test_a_default_length_that_was_put_back_and_leaves_no_room():
    def run():
        model = toys.random_model(eos=None)
        model.generation_config.max_length = 50
        model.generation_config.max_length = 20
        return model.generate(torch.full((1, 20), 5))

    assert_stands_aside(run, PATCH)


@pytest.mark.parametrize(
    ("standing", "chosen", "rows"),
    [
        ({"do_sample": True}, {"do_sample": False}, 1),
        ({"num_beams": 2}, {"num_beams": 1}, 1),
        ({"num_beams": 2, "do_sample": True}, {"do_sample": False}, 2),
        ({"num_beams": 2, "do_sample": True}, {"num_beams": 1}, 2),
    ],
)
def test_the_checkpoints_number_of_sequences_yields_to_a_mode_that_cannot_give_them(standing, chosen, rows):
    genfix.apply(PATCH)
    model = toys.random_model(eos=None)
    model.generation_config.update(**standing, num_return_sequences=2)
    assert len(model.generate(torch.tensor([[5]]), GenerationConfig(**chosen, max_new_tokens=2))) == rows

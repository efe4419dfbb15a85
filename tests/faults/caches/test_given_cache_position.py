import pytest
import torch

import genfix
from genfix import toys
from genfix.toys.caches import PROMPT, cache_of
from tests.support import (
    as_subclass,
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "given-cache-position"
pytestmark = only_where_needed(PATCH)


def new_tokens(model, cached, first_position):
    inputs = toys.batch(model, PROMPT) | {"input_ids": torch.tensor([PROMPT[cached:]])}
    positions = torch.arange(first_position, first_position + len(PROMPT) - cached)
    return model.generate(**inputs, **cache_of(model, PROMPT[:cached]), cache_position=positions, max_new_tokens=4)


def test_near_miss_one_position():
    assert_stands_aside(lambda: new_tokens(toys.random_model("llama"), len(PROMPT) - 1, len(PROMPT) - 1), PATCH)


def test_positions_that_do_not_follow_the_cache_keep_stocks_error():
    with genfix.patched(only=[PATCH]), pytest.raises(RuntimeError, match="Boolean value"):
        new_tokens(toys.random_model("llama"), 5, 0)


@mends(PATCH)
def test_the_new_tokens_go_on_as_the_whole_prompt_does():
    model = toys.random_model("llama", eos=None)
    right = model.generate(**toys.batch(model, PROMPT), max_new_tokens=4)
    assert new_tokens(model, 5, 5).tolist() == right[:, 5:].tolist()


@pytest.mark.parametrize("lacks", ["a mask", "a known cache"])
def test_stocks_error_stays_where_the_positions_cannot_be_checked(lacks):
    def forward(self, input_ids, past_key_values=None, **more):
        return type(self).__base__.forward(self, input_ids, past_key_values=past_key_values, **more)

    model = toys.random_model("llama")
    call = {**cache_of(model, PROMPT[:5]), "cache_position": torch.arange(5, len(PROMPT)), "max_new_tokens": 1}
    if lacks == "a mask":
        as_subclass(model, forward=forward)
    else:
        as_subclass(call["past_key_values"])
        call["attention_mask"] = torch.ones(1, len(PROMPT)).long()
    with genfix.patched(only=[PATCH]), pytest.raises(RuntimeError, match="Boolean value"):
        model.generate(torch.tensor([PROMPT[5:]]), **call)

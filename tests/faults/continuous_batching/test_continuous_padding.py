import pytest
import torch

import genfix
from genfix import toys
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with, tokens_by_request
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.support import assert_stands_aside, mends, since

PATCH = "continuous-padding"
pytestmark = [on_the_cpu, since("5.0.0")]


def test_near_miss_generate_batch_itself():
    assert_stands_aside(lambda: tokens_by_request(in_one_batch(model_with(), PROMPTS[:1], max_new_tokens=3)), PATCH)


@pytest.mark.parametrize("prompts", [PROMPTS[:1], PROMPTS])
@mends(PATCH, helped_by=["continuous-order"])
def test_the_output_is_that_of_the_default_cache(prompts):
    model = model_with()
    options = {"max_new_tokens": 5, "eos_token_id": alone(model, PROMPTS[:1], max_new_tokens=3)[0][2]}
    inputs = toys.batch(model, *prompts)
    right = model.generate(**inputs, **options)
    with batching.ready_for_batching(model):
        output = model.generate(**inputs, cache_implementation="paged", **batching.settings(**options))
    assert output.tolist() == right.tolist()


@pytest.mark.parametrize(
    ("in_config", "in_call"),
    [({"repetition_penalty": 1.5}, {}), ({"num_beams": 2}, {}), ({}, {"logits_processor": [lambda _, scores: scores]})],
)
def test_answers_of_different_lengths_keep_stocks_error_beside_an_option_that_is_ignored(in_config, in_call):
    model = model_with()
    options = {"max_new_tokens": 5, "eos_token_id": alone(model, PROMPTS[:1], max_new_tokens=3)[0][2], **in_config}
    inputs = {**toys.batch(model, *PROMPTS), **in_call}
    with genfix.patched(), batching.ready_for_batching(model), pytest.raises(ValueError, match="sequence of length"):
        model.generate(**inputs, cache_implementation="paged", **batching.settings(**options))


@mends(PATCH)
def test_a_prompt_without_a_mask():
    model, ids = model_with(), torch.tensor(PROMPTS[:1])
    right = model.generate(ids, max_new_tokens=3)
    with batching.ready_for_batching(model):
        output = model.generate(ids, cache_implementation="paged", **batching.settings(max_new_tokens=3))
    assert output.tolist() == right.tolist()


@mends(PATCH, helped_by=["continuous-order"])
def test_a_config_that_is_given_by_position():
    model, arguments = model_with(), batching.settings(max_new_tokens=3)
    ids, mask = toys.batch(model, *PROMPTS).values()
    right, config = model.generate(ids, attention_mask=mask, max_new_tokens=3), arguments.pop("generation_config")
    with batching.ready_for_batching(model):
        output = model.generate(ids, config, attention_mask=mask, cache_implementation="paged", **arguments)
    assert output.tolist() == right.tolist()

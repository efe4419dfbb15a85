import dataclasses

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.continuous_batching.continuous_padding import fix
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with, tokens_by_request
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.harm.neighbours import tracers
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
    [
        ({"repetition_penalty": 1.5}, {}),
        ({"num_beams": 2}, {}),
        ({"min_new_tokens": 1}, {}),
        ({}, {"logits_processor": [lambda _, scores: scores]}),
        ({}, {"position_ids": torch.zeros(3, 11).long()}),
    ],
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


def test_answers_of_different_lengths_keep_stocks_error_beside_processors_that_are_given_by_position():
    model = model_with()
    arguments = batching.settings(max_new_tokens=3, eos_token_id=alone(model, PROMPTS[1:2], max_new_tokens=1)[0][0])
    ids, mask = toys.batch(model, *PROMPTS).values()
    leading = ids, arguments.pop("generation_config"), [lambda _, scores: scores]
    with genfix.patched(), batching.ready_for_batching(model), pytest.raises(ValueError, match="sequence of length"):
        model.generate(*leading, attention_mask=mask, cache_implementation="paged", **arguments)


@pytest.mark.parametrize(
    ("mask", "texts"),
    [
        ([[0, 1, 1], [1, 1, 0]], [[5, 6], [7, 8]]),
        ([[0, 1, 1], [0, 0, 0]], [[0, 5, 6], [7, 8, 0]]),
        ([[0, 1], [1, 1]], [[0, 5, 6], [7, 8, 0]]),
        ([[0, 1, 1]], [[0, 5, 6], [7, 8, 0]]),
    ],
)
def test_only_a_mask_that_fits_and_leaves_each_prompt_a_token_takes_padding_out(mask, texts):
    assert fix._without_padding([[0, 5, 6], [7, 8, 0]], torch.tensor(mask)) == texts


@pytest.mark.parametrize(("pad", "eos", "filler"), [(0, 2, [0]), (None, 2, [2]), (None, [3, 2], [3]), (None, None, [])])
def test_a_short_answer_is_filled_with_the_pad_token_or_else_the_first_eos(pad, eos, filler):
    assert fix._filler(transformers.GenerationConfig(pad_token_id=pad, eos_token_id=eos)) == filler


@pytest.mark.parametrize("output", [[[[5]]], torch.ones(1, 2), torch.ones(2, 1, 2), torch.ones(1, 1, 1, 2)])
def test_an_output_without_stocks_extra_axis_is_passed_on(output):
    assert fix.generate(lambda *_, **__: output, None, cache_implementation="paged") is output


@pytest.mark.parametrize("change", [{"error": "out of blocks"}, {"prompt_ids": [9, 9]}])
def test_results_that_have_failed_or_have_another_prompt_are_left_as_they_are(change):
    def spoil(_, run, *__):
        return {name: dataclasses.replace(result, **change) for name, result in run().items()}

    model, place = model_with(), [(batching.batching_module("continuous_api").ContinuousMixin, "generate_batch")]
    inputs = {"input_ids": torch.tensor([[0, 5, 6]]), "attention_mask": torch.tensor([[0, 1, 1]])}
    with tracers("wraps", spoil, place), genfix.patched(only=PATCH), batching.ready_for_batching(model):
        output = model.generate(**inputs, cache_implementation="paged", **batching.settings(max_new_tokens=1))
    assert output[0, :-1].tolist() == change.get("prompt_ids", [5, 6])

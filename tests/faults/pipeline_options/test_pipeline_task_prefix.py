import copy

import pytest

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_task_prefix.fix import misses
from tests.support import assert_same_as_stock, assert_stands_aside, hits_of, mends, only_where_needed, within

PATCH = "pipeline-task-prefix"


def prompt_of(model):
    (record,) = toys.pipeline(model)(" is", max_new_tokens=1, do_sample=False, return_tensors=True)
    return toys.spell(record["generated_token_ids"][:-1])


def model_with(params):
    model = toys.scripted_model("is blue")
    model.config.task_specific_params = params
    return model


@pytest.mark.parametrize("params", [None, {"summarization": {"prefix": "no"}}, {"text-generation": {"prefix": "no"}}])
def test_near_miss_the_first_pipeline(params):
    assert_same_as_stock(lambda: prompt_of(model_with(copy.deepcopy(params))), PATCH)


@mends(PATCH)
def test_a_second_pipeline_has_the_prefix_and_the_config_keeps_it():
    params = {"text-generation": {"prefix": "the sky"}}
    model = model_with(copy.deepcopy(params))
    assert [prompt_of(model), prompt_of(model)] == ["is" if within("5.20.0") else "the sky is"] * 2
    assert model.config.task_specific_params == params


@pytest.mark.parametrize("params", [None, {"summarization": {"prefix": "no"}}, {"text-generation": {"top_k": 3}}])
def test_near_miss_a_task_without_a_prefix_counts_no_hit(params):
    assert_stands_aside(lambda: prompt_of(model_with(copy.deepcopy(params))), PATCH)


@only_where_needed(PATCH)
def test_the_constructor_counts_a_hit():
    model = model_with({"text-generation": {"prefix": "the sky"}})
    assert hits_of(PATCH, lambda: toys.pipeline(model)) == 1


@only_where_needed(PATCH)
def test_require_passes_over_an_earlier_pipeline_with_a_prefix_of_its_own():
    pipe = toys.pipeline(model_with(None))
    pipe.prefix = "the sky"
    assert not misses(pipe)


@only_where_needed(PATCH)
def test_it_misses_a_pipeline_that_has_taken_the_prefix_and_none_that_was_made_with_it():
    earlier = toys.pipeline(model_with({"text-generation": {"prefix": "the sky"}}))
    genfix.apply(PATCH)
    later = toys.pipeline(model_with({"text-generation": {"prefix": "the sky"}}))
    assert (misses(earlier), misses(later)) == (True, False)


@only_where_needed(PATCH)
@pytest.mark.parametrize(("prefix", "of_config"), [(None, "no"), ("no", "no")])
def test_a_task_without_a_prefix_has_lost_none_if_the_pipeline_has_none_or_the_configs(prefix, of_config):
    pipe = toys.pipeline(model_with({"text-generation": {"top_k": 3}}))
    pipe.prefix, pipe.model.config.prefix = prefix, of_config
    assert not misses(pipe)


@only_where_needed(PATCH)
def test_each_call_counts_a_hit():
    with genfix.patched(only=PATCH):
        pipe = toys.pipeline(model_with({"text-generation": {"prefix": "the sky"}}))
    assert hits_of(PATCH, lambda: pipe(" is", max_new_tokens=1)) == 1

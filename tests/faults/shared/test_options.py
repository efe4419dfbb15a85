"""The look-up of an option agrees with the config that generate() then goes by."""

import pytest
import transformers
from transformers import GenerationConfig

import genfix
from genfix import toys
from genfix.support.beams import uses_beam_scorer
from genfix.support.pipelines.options import generation_option, truthy_option
from tests.harm.neighbours import tracers
from tests.support import since, within


def config(**values):
    return {"generation_config": GenerationConfig(max_new_tokens=1, **values)}


@pytest.mark.parametrize("only", [None, []])
@pytest.mark.parametrize("of_model", [{}, {"num_beams": 4, "min_new_tokens": 1}])
@pytest.mark.parametrize(
    "given",
    [
        lambda: ({}, {}),
        lambda: ({"num_beams": 2, "bos_token_id": 5}, {}),
        lambda: ({"num_beams": 1}, {}),
        lambda: ({"num_beams": 2}, {"num_beams": 3}),
        lambda: ({}, config()),
        lambda: ({}, config(num_beams=1, eos_token_id=7)),
        *([] if within("4.52.0", "5.18.0") else [lambda: (config(num_beams=2), {})]),  # These refuse it.
        lambda: ({"num_beams": 2}, config(bos_token_id=6)),
    ],
)
def test_the_value_is_the_one_that_generate_uses(given, of_model, only):
    names, seen = ("num_beams", "bos_token_id", "eos_token_id", "min_new_tokens"), {}

    def look_up(_, run, args, kwargs):
        seen["found"] = [generation_option(args[0], kwargs, name) for name in names]
        return run()

    def observe(_, run, args, kwargs):
        seen["used"] = [getattr(kwargs["generation_config"], name) for name in names]
        raise InterruptedError

    with (
        genfix.patched(only=only),
        tracers("wraps", look_up, [(transformers.TextGenerationPipeline, "_forward")]),
        tracers("wraps", observe, [(transformers.GenerationMixin, "_get_stopping_criteria")]),
    ):
        model, (constructor, call) = toys.random_model(), given()
        model.generation_config.update(max_new_tokens=1, **of_model)
        pipe = transformers.pipeline("text-generation", model, tokenizer=toys.tokenizer(), **constructor)
        with pytest.raises(InterruptedError):
            pipe("yes", **call)
    assert [seen["found"][0] or 1, *seen["found"][1:]] == seen["used"]


@pytest.mark.parametrize(
    ("options", "has_left_the_new_search"),
    [
        ({"num_beams": 2}, False),
        ({"num_beams": 2, "num_beam_groups": 1}, False),
        ({"num_beams": 2, "num_beam_groups": 2}, True),
        ({"num_beams": 2, "force_words_ids": [[5]]}, True),
        ({"num_beams": 2, "constraints": [object()]}, True),
    ],
)
def test_which_searches_use_the_old_beam_scorer(options, has_left_the_new_search):
    model = toys.random_model()
    assert uses_beam_scorer(model, options.get) is (has_left_the_new_search or not within("4.50.0"))
    for beams in (None, 1):
        assert not uses_beam_scorer(model, {**options, "num_beams": beams}.get)


@pytest.mark.parametrize("source", ["call", "config", "constructor", "model", None])
def test_a_true_option_is_found_wherever_it_was_set(source):
    model, option = toys.random_model(), {"return_dict_in_generate": True}
    model.generation_config.update(**option if source == "model" else {})
    pipe = transformers.pipeline(
        "text-generation", model, tokenizer=toys.tokenizer(), **option if source == "constructor" else {}
    )
    call = pipe._forward_params | {"call": option, "config": config(**option)}.get(source, {})
    assert truthy_option(pipe, call, "return_dict_in_generate") is (True if source else None)
    assert not truthy_option(pipe, call | {"return_dict_in_generate": False}, "return_dict_in_generate")


@since("4.50.0")
@pytest.mark.parametrize("saved_by", ["4.49.0", "4.50.0"])
@pytest.mark.parametrize("more", [{}, *([] if within("5.0.0") else [{"use_model_defaults": x} for x in (False, True)])])
def test_whether_a_default_yields_to_the_model_is_as_in_generate(saved_by, more):
    pipe, call = toys.pipeline(toys.random_model()), config() | more
    vars(pipe.model.generation_config).update(num_beams=3, transformers_version=saved_by)
    assert generation_option(pipe, call, "num_beams") == pipe.model._prepare_generation_config(**call)[0].num_beams

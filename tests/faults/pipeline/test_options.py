"""The look-up of an option agrees with the config that generate() then goes by."""

import pytest
import transformers
from transformers import GenerationConfig

import genfix
from genfix.faults.pipeline.options import generation_option
from genfix.verify import toys
from tests.harm.neighbours import tracers
from tests.support import within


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

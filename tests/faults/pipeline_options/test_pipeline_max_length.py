import pytest

from genfix.verify import toys
from genfix.verify.pipeline_toys import make
from tests.faults.pipelines import (
    CAPTIONS,
    CHATS,
    SUMMARY,
    each,
)
from tests.support import assert_same_as_stock, mends, needs, within

PATCH = "pipeline-max-length"


def length(prompt="yes", standing=(), of_task=None, call=(), **constructor):
    model = toys.scripted_model("yes no one two three four five </s>")
    model.generation_config.update(**dict(standing))
    model.config.task_specific_params = of_task and {"text-generation": of_task}
    pipe = make("text-generation", model, tokenizer=toys.tokenizer(), **constructor)
    return len(pipe(prompt, do_sample=False, return_tensors=True, **dict(call))[0]["generated_token_ids"])


@pytest.mark.parametrize(
    "sources",
    [
        {},
        {"call": {"max_length": 3, "max_new_tokens": 5}},
        {"call": {"max_length": 3}, "max_new_tokens": 256},
        {"call": {"max_length": 3}, "max_new_tokens": 5},
    ],
)
def test_near_miss_no_max_length_or_a_limit_that_somebody_gave(sources):
    assert_same_as_stock(lambda: length(**sources), PATCH)


@pytest.mark.skipif(not needs(PATCH), reason="this release has no default to fall back on")
def test_near_miss_a_prompt_that_leaves_no_room():
    assert_same_as_stock(lambda: length("the sky is yes", of_task={"max_length": 4}), PATCH)


@mends(PATCH)
def test_from_the_call_and_from_the_task():
    assert length(call={"max_length": 3}) == 3
    assert within("5.20.0") or length(of_task={"max_length": 4}) == 4


@mends(PATCH)
def test_the_constructors_20_is_no_default():
    assert length("the " * 17 + "yes", max_length=20) == 20


@mends(PATCH)
def test_a_prefix_does_not_count():
    assert length(" yes", call={"max_length": 3, "prefix": "the sky"}) == 5


@each(SUMMARY, *CHATS, CAPTIONS)
@mends(PATCH, faulty=within("4.54.0"))
def test_the_siblings(task):
    options = {"max_length": 14, "num_beams": 1}
    assert task.answers(options, 1) == task.right(options, 1)

import pytest
import torch
from transformers.pipelines.pt_utils import KeyDataset

import genfix
from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from tests.faults.pipelines import MULTIMODAL_CHATS, TEXT, each, result_or_error
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, mends, within

PATCH = "pipeline-empty-list"


def test_near_miss_an_empty_prompt():
    assert_same_as_stock(lambda: toys.completion("", "<s> yes </s>"), PATCH)


def test_near_miss_an_error_of_the_callers_generator():
    genfix.apply(PATCH)
    with pytest.raises(IndexError):
        list(TEXT.build()([][index] for index in range(1)))


@each(*MULTIMODAL_CHATS)
def test_near_miss_a_text_beside_an_empty_list_of_pictures(task):
    def run():
        try:
            return pipeline_toys.texts(task.build()(images=[], text="the sky", max_new_tokens=2))
        except (IndexError, ValueError) as error:
            return type(error)

    assert_same_as_stock(run, PATCH)


@each(TEXT, *MULTIMODAL_CHATS)
@mends(PATCH)
def test_a_list_a_generator_and_a_dataset(task):
    pipe = task.build()
    assert (
        task.call(pipe, []) == task.call(pipe, (item for item in ())) == task.call(pipe, KeyDataset([], "text")) == []
    )


@mends(PATCH, faulty=within("5.0.0"))
def test_a_pipeline_that_takes_no_chats():
    assert pipeline_toys.voice()([]) == []


def test_near_miss_an_error_of_a_callable_that_the_generator_uses():
    class Reader:
        def __call__(self, index):
            return [][index]

    genfix.apply(PATCH)
    with pytest.raises(IndexError):
        list(TEXT.build()(Reader()(index) for index in range(1)))


@pytest.mark.parametrize("inputs", [None, "", ["yes"], torch.utils.data.Dataset()])
def test_near_miss_a_subclasses_own_index_error(inputs):
    pipe = as_subclass(TEXT.build(), _sanitize_parameters=lambda _: [][0])
    with genfix.patched(only=PATCH), pytest.raises(IndexError):
        pipe(inputs)


@each(*MULTIMODAL_CHATS)
@pytest.mark.parametrize("name", ["text", "images"])
def test_near_miss_a_list_with_one_empty_list(task, name):
    assert_stands_aside(result_or_error(task.build(), **{name: [[]]}), PATCH)


@mends(PATCH)
def test_an_empty_tuple_by_name():
    assert TEXT.build()(text_inputs=()) == []

import pytest
from transformers.pipelines.pt_utils import KeyDataset

import genfix
from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from tests.faults.pipelines import MULTIMODAL_CHATS, TEXT, each
from tests.support import assert_same_as_stock, mends, within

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

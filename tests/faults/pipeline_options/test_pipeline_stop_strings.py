import pytest

from genfix import toys
from genfix.toys.pipelines import make, texts
from tests.faults.pipelines import (
    CAPTIONS,
    GREEDY,
    MULTIMODAL_CHATS,
    TEXT,
    TEXT_TO_TEXT,
    each,
    on_tensorflow,
    result_or_error,
)
from tests.support import assert_stands_aside, mends, since

PATCH = "pipeline-stop-strings"
HELPERS = ["stop-strings-tokenizer", "stop-strings-short", "stop-strings-spare-ids"]


def test_near_miss_no_stop_string():
    assert_stands_aside(lambda: TEXT.records({"do_sample": True, "max_new_tokens": 3}), PATCH)


@since("4.41.0")
def test_near_miss_the_callers_tokenizer():
    assert_stands_aside(lambda: toys.completion("yes", "yes : the sky is", **toys.stop_string("sky")), PATCH)


@since("4.41.0")
@each(TEXT, TEXT_TO_TEXT, *MULTIMODAL_CHATS, CAPTIONS)
@pytest.mark.parametrize("source", ["call", "checkpoint"])
@mends(PATCH, helped_by=HELPERS)
def test_the_text_ends_at_the_stop(task, source):
    ((whole,),) = task.right(GREEDY, 1)
    stop = {"stop_strings": [whole[:3]]}
    pipe = task.build(checkpoint_options=stop if source == "checkpoint" else {})
    (records,) = task.call(pipe, task.items(1), {**GREEDY, **stop} if source == "call" else GREEDY)
    rights = (task.right({**GREEDY, "max_new_tokens": count}, 1)[0][0] for count in range(1, 4))
    assert task.texts(records, 0) == [next(text for text in rights if whole[:3] in text)] != [whole]


@since("4.41.0")
@mends(PATCH, helped_by=HELPERS)
def test_from_the_constructor():
    pipe = make(
        "text-generation", toys.scripted_model("yes : the sky is"), tokenizer=toys.tokenizer(), stop_strings="sky"
    )
    assert texts(pipe("yes", **GREEDY)) == ["yes: the sky"]


def test_near_miss_a_pipeline_on_tensorflow():
    def forward():
        pipe = TEXT.build()
        inputs = pipe.preprocess("the sky")
        return on_tensorflow(pipe)._forward(inputs, stop_strings=["sky"], **GREEDY)

    assert_stands_aside(result_or_error(forward), PATCH)

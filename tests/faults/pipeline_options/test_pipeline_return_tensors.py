import pytest

from tests.faults.pipelines import (
    CHATS,
    GREEDY,
    TEXT,
    each,
)
from tests.support import assert_same_as_stock, mends

PATCH = "pipeline-return-tensors"


@pytest.mark.parametrize("more", [{}, {"return_tensors": True}, {"return_full_text": False}])
def test_near_miss_unset_or_true(more):
    assert_same_as_stock(lambda: TEXT.records(GREEDY, 1, **more), PATCH)


@each(TEXT, *CHATS)
@pytest.mark.parametrize("more", [{}, {"return_full_text": False}])
@mends(PATCH)
def test_false_gives_text(task, more):
    assert task.answers(GREEDY, 1, return_tensors=False, **more) == task.right(GREEDY, 1)


@mends(PATCH)
def test_the_calls_false_beats_the_constructors_true():
    (records,) = TEXT.call(TEXT.build(return_tensors=True), TEXT.items(1), GREEDY, return_tensors=False)
    assert [TEXT.texts(records, 0)] == TEXT.right(GREEDY, 1)

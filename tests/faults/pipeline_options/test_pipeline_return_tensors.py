import pytest

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_return_tensors.fix import misses
from tests.faults.pipelines import GREEDY, MULTIMODAL_CHATS, TEXT, TEXT_TO_TEXT, each
from tests.support import assert_stands_aside, mends, needs

PATCH = "pipeline-return-tensors"


@pytest.mark.parametrize("more", [{}, {"return_tensors": True}, {"return_full_text": False}])
def test_near_miss_unset_or_true(more):
    assert_stands_aside(lambda: TEXT.records(GREEDY, 1, **more), PATCH)


@each(TEXT, *MULTIMODAL_CHATS)
@pytest.mark.parametrize("more", [{}, {"return_full_text": False}])
@mends(PATCH)
def test_false_gives_text(task, more):
    assert task.answers(GREEDY, 1, return_tensors=False, **more) == task.right(GREEDY, 1)


@mends(PATCH)
def test_the_calls_false_beats_the_constructors_true():
    (records,) = TEXT.call(TEXT.build(return_tensors=True), TEXT.items(1), GREEDY, return_tensors=False)
    assert [TEXT.texts(records, 0)] == TEXT.right(GREEDY, 1)


@mends(PATCH)
def test_the_calls_false_gives_the_full_text_unless_the_call_says_otherwise():
    pipe = toys.pipeline(toys.scripted_model("yes !"))
    pipe._postprocess_params = pipe._sanitize_parameters(return_tensors=True)[2]
    options = {"max_new_tokens": 1, "do_sample": False, "return_tensors": False}
    assert pipe("yes", **options) == [{"generated_text": "yes!"}]
    assert pipe("yes", return_full_text=False, **options) == [{"generated_text": "!"}]


@mends(PATCH)
def test_each_call_counts_a_hit_for_the_constructors_false():
    pipe = TEXT.build(return_tensors=False, return_type=None)
    before = genfix.hits()[PATCH]
    assert "generated_text" in pipe("the sky", **GREEDY)[0]
    assert genfix.hits()[PATCH] == before + needs(PATCH)


def test_a_constructor_with_neither_option_leaves_no_record():
    with genfix.patched(only=[PATCH]):
        assert PATCH not in vars(TEXT.build()).get("_made_with", ())


def test_it_misses_only_a_pipeline_that_was_made_before_it_and_returns_ids():
    earlier = [TEXT.build(return_tensors=False), TEXT.build(), TEXT.build(return_full_text=False)]
    genfix.apply(PATCH)
    assert list(map(misses, [*earlier, TEXT.build(return_tensors=True)])) == [True, False, False, False]


@each(TEXT_TO_TEXT)
def test_it_does_not_miss_a_pipeline_that_it_leaves_alone(task):
    assert not misses(task.build(return_tensors=True))

import pytest

import genfix
from genfix import toys
from genfix.toys.vision import chat
from tests.faults.pipelines import GREEDY, MULTIMODAL_CHATS, TWO_BEST, each, result_or_error
from tests.support import assert_stands_aside, mends, only_where_needed

PATCH = "pipeline-prefill-string"


def answer(task, content, **options):
    messages = [*chat(0), {"role": "assistant", "content": content}]
    (record,) = task.build()(text=messages, max_new_tokens=3, **options)
    assert record["input_text"] is messages
    return record["generated_text"]


def test_near_miss_a_text_chat():
    pipe = toys.pipeline(toys.scripted_model("yes !"), chat_template="{{ messages[0].content }}")
    assert_stands_aside(lambda: pipe([{"role": "assistant", "content": "yes"}], **GREEDY), PATCH)


@each(*MULTIMODAL_CHATS)
def test_near_miss_parts(task):
    assert_stands_aside(lambda: answer(task, [{"type": "text", "text": "maybe"}])[-1], PATCH)


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_a_string_goes_on_as_a_part_does(task):
    (part,) = answer(task, [{"type": "text", "text": "maybe"}])[-1]["content"]
    assert answer(task, "maybe")[-1] == {"role": "assistant", "content": part["text"]}
    assert "maybe" + answer(task, "maybe", return_full_text=False) == part["text"]


@only_where_needed(PATCH)
@each(*MULTIMODAL_CHATS)
def test_a_users_string_is_continued_only_when_that_is_asked(task):
    def last_message(content, **options):
        messages = [*chat(0), {"role": "assistant", "content": [{"type": "text", "text": "no"}]}]
        (record,) = task.build()(text=[*messages, {"role": "user", "content": content}], max_new_tokens=2, **options)
        return record["generated_text"][-1]

    genfix.apply(PATCH)
    (part,) = last_message([{"type": "text", "text": "maybe"}], continue_final_message=True)["content"]
    assert last_message("maybe", continue_final_message=True) == {"role": "user", "content": part["text"]}


@each(*MULTIMODAL_CHATS)
@mends(PATCH, helped_by=["pipeline-candidate-rows"])
def test_each_candidate_goes_on_from_the_string(task):
    messages = [*chat(0), {"role": "assistant", "content": "maybe"}]
    records = task.build()(text=messages, generate_kwargs=dict(TWO_BEST))
    assert [record["generated_text"][-1]["content"][:5] for record in records] == ["maybe"] * 2


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_each_chat_of_a_list_keeps_its_own_messages(task):
    chats = [[*chat(index), {"role": "assistant", "content": word}] for index, word in enumerate(["maybe", "no"])]
    records = task.build()(text=chats, max_new_tokens=2, batch_size=2)
    assert [record["input_text"] for (record,) in records] == chats


@each(*MULTIMODAL_CHATS)
@pytest.mark.parametrize(("role", "options"), [("user", {}), ("assistant", {"continue_final_message": False})])
def test_near_miss_a_string_that_is_answered_and_not_continued(task, role, options):
    def reply():
        messages = [*chat(0), {"role": role, "content": "maybe"}]
        return task.build()(text=messages, max_new_tokens=2, **options)[0]["generated_text"][-1]

    assert_stands_aside(result_or_error(reply), PATCH)


@only_where_needed(PATCH)
@each(*MULTIMODAL_CHATS)
def test_a_record_of_token_ids_holds_the_chat_with_its_string(task):
    genfix.apply(PATCH)
    messages = [*chat(0), {"role": "assistant", "content": "maybe"}]
    (record,) = task.build()(text=messages, max_new_tokens=1, return_tensors=True)
    assert record["input_text"].messages is messages

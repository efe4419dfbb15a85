from genfix.verify import toys
from genfix.verify.pipeline_toys import chat
from tests.faults.pipelines import (
    CHATS,
    GREEDY,
    each,
)
from tests.support import assert_same_as_stock, mends

PATCH = "pipeline-prefill-string"


def answer(task, content, **options):
    messages = [*chat(0), {"role": "assistant", "content": content}]
    (record,) = task.build()(text=messages, max_new_tokens=3, **options)
    assert record["input_text"] is messages
    return record["generated_text"]


def test_near_miss_a_text_chat():
    pipe = toys.pipeline(toys.scripted_model("yes !"), chat_template="{{ messages[0].content }}")
    assert_same_as_stock(lambda: pipe([{"role": "assistant", "content": "yes"}], **GREEDY), PATCH)


@each(*CHATS)
def test_near_miss_parts(task):
    assert_same_as_stock(lambda: answer(task, [{"type": "text", "text": "maybe"}])[-1], PATCH)


@each(*CHATS)
@mends(PATCH)
def test_a_string_goes_on_as_a_part_does(task):
    (part,) = answer(task, [{"type": "text", "text": "maybe"}])[-1]["content"]
    assert answer(task, "maybe")[-1] == {"role": "assistant", "content": part["text"]}
    assert "maybe" + answer(task, "maybe", return_full_text=False) == part["text"]

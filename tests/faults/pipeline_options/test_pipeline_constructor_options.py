import pytest

from genfix.verify import pipeline_toys
from genfix.verify.pipeline_toys import chat, texts
from tests.faults import voices
from tests.faults.pipelines import (
    ANY_TO_ANY,
    CHATS,
    GREEDY,
    each,
)
from tests.support import assert_same_as_stock, close, mends

PATCH = "pipeline-constructor-options"
SECOND = {"forward_params": {"speaker_id": 1}}


def spoken(speaker):
    pipe = pipeline_toys.voice()
    return pipe.model(**pipe.tokenizer(["yes"], return_tensors="pt"), speaker_id=speaker).waveform.flatten()


@pytest.mark.parametrize("constructor", [{}, {"forward_params": {"speaker_id": 0}}])
@voices.stock_speaks
def test_near_miss_the_call_gives_the_option(constructor):
    assert_same_as_stock(lambda: pipeline_toys.voice(**constructor)("yes", **SECOND)["audio"].tolist(), PATCH)


@mends(PATCH, helped_by=voices.SPEAKING)
def test_the_constructors_speaker():
    close(pipeline_toys.voice(**SECOND)("yes")["audio"].flatten(), spoken(1))


@each(*CHATS)
@mends(PATCH)
def test_a_call_replaces_only_the_options_that_it_gives(task):
    unsaid = {"suppress_tokens": list(range(12))}
    pipe = task.build(generate_kwargs={**unsaid, "max_new_tokens": 9})
    right = task.right({**unsaid, **GREEDY}, 2)
    assert texts(pipe(text=task.items(2), max_new_tokens=4)) == right != task.right(GREEDY, 2)


@each(ANY_TO_ANY)
@mends(PATCH)
def test_the_constructors_return_full_text(task):
    (record,) = task.build(return_full_text=False)(text=chat(0), max_new_tokens=4)
    assert [[record["generated_text"].strip()]] == task.right(GREEDY, 1)

import pytest
import torch

from genfix import toys
from genfix.faults.pipeline_inputs.pipeline_image_padding.fix import forward
from genfix.toys.pipelines import QUESTIONS, texts
from genfix.toys.vision import asked, picture
from tests.faults.pipelines import GREEDY, IMAGE_TEXT, MULTIMODAL_CHATS, VISUAL_QUESTIONS, each
from tests.support import assert_stands_aside, hits_of, mends, only_where_needed, since, within

PATCH = "pipeline-image-padding"


@since("4.48.0")
@each(IMAGE_TEXT)
def test_near_miss_padding_on_the_left(task):
    assert_stands_aside(lambda: task.answers(GREEDY, batch_size=3), PATCH)


@each(VISUAL_QUESTIONS)
def test_near_miss_questions_of_one_length(task):
    assert_stands_aside(lambda: task.with_options(GREEDY)[0]([asked(0), asked(2)], batch_size=2), PATCH)


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_a_tokenizer_that_pads_right(task):
    pipe = task.build(side="right")
    side = pipe.tokenizer.padding_side
    assert texts(task.call(pipe, task.items(), GREEDY, batch_size=3)) == task.right(GREEDY)
    assert pipe.tokenizer.padding_side == side


@each(VISUAL_QUESTIONS)
@mends(PATCH, faulty=not within("5.0.0"))
def test_blip_reads_no_padding(task):
    pipe = task.with_options(GREEDY)[0]
    questions = [{"image": picture(0), "question": text} for text in ("yes", " ".join(QUESTIONS * 2), "no", "sky")]
    inputs = [{**task.encode(pipe, 0), **pipe.tokenizer(item["question"], return_tensors="pt")} for item in questions]
    right = [
        pipe.tokenizer.batch_decode(pipe.model.generate(**each, **GREEDY), skip_special_tokens=True) for each in inputs
    ]
    assert texts(pipe(questions, batch_size=4)) == right


@each(IMAGE_TEXT)
@only_where_needed(PATCH)
def test_a_batch_of_two_counts_and_a_lone_input_does_not(task):
    pipe = task.build(side="right")
    assert [hits_of(PATCH, lambda n=n: task.call(pipe, task.items(2), GREEDY, batch_size=n)) for n in (1, 2)] == [0, 1]


RIGHT, LEFT, APART = [[[5, 0], [6, 7]]], [[[0, 5], [6, 7]]], [[[5]], [[6, 7]]]


def passes(pipe, **inputs):
    """The ids of each pass that the patch makes of a batch whose first row is padded on the right."""
    ids, seen = torch.tensor(RIGHT[0]), []

    def run(_, given):
        seen.append(given["input_ids"].tolist())
        assert len(given["text"]) == len(given["pixel_values"]) == len(given["input_ids"])
        return given["input_ids"]

    others = {"attention_mask": ids.sign(), "text": ["a", "b"], "pixel_values": torch.ones(2, 3)}
    forward(run, pipe, {"input_ids": ids, **others, **inputs})
    return seen


@pytest.mark.parametrize(
    ("config", "right"),
    [
        ({}, LEFT),
        ({"is_encoder_decoder": True}, RIGHT),
        ({"use_decoder_only_language_model": False}, RIGHT),
        ({"model_type": "git"}, APART),
        ({"model_type": "vipllava"}, LEFT if within("4.48.0") else APART),
    ],
    ids=str,
)
def test_padding_moves_only_for_a_decoder_and_goes_for_one_that_would_read_it(config, right):
    pipe = toys.pipeline(toys.random_model())
    vars(pipe.model.config).update(config)
    assert passes(pipe) == right


def test_near_miss_no_mask_or_a_model_that_does_not_generate():
    pipe = toys.pipeline(toys.random_model())
    assert passes(pipe, attention_mask=None) == RIGHT
    pipe.model = pipe.model.transformer
    assert passes(pipe) == RIGHT

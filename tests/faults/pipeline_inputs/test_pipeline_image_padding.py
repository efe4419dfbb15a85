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

import pytest
import torch

from genfix.toys.pipelines import QUESTIONS, texts
from genfix.toys.vision import picture
from tests.faults.pipelines import (
    CAPTIONS,
    GREEDY,
    IMAGE_TEXT,
    MULTIMODAL_CHATS,
    TEXT,
    TWO_BEST,
    VISUAL_QUESTIONS,
    each,
    result_or_error,
)
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, hits_of, mends, only_where_needed

PATCH = "pipeline-candidate-rows"
IMAGES = each(*MULTIMODAL_CHATS, CAPTIONS, VISUAL_QUESTIONS)


@IMAGES
def test_near_miss_one_candidate(task):
    assert_same_as_stock(lambda: task.answers({**GREEDY, "num_beams": 2}, batch_size=2), PATCH)


@each(IMAGE_TEXT, CAPTIONS)
def test_near_miss_a_subclass_that_reads_the_rows_itself(task):
    def postprocess(_, outputs, **__):
        return (outputs["generated_sequence"] if isinstance(outputs, dict) else outputs).tolist()

    assert_same_as_stock(
        lambda: task.call(as_subclass(task.build(), postprocess=postprocess), task.items(1), TWO_BEST), PATCH
    )


@each(*MULTIMODAL_CHATS, CAPTIONS)
@mends(PATCH, helped_by=["pipeline-image-padding"])
def test_two_candidates_in_a_full_batch_and_a_short_one(task):
    assert task.answers(TWO_BEST, batch_size=2) == task.right(TWO_BEST)


@each(*MULTIMODAL_CHATS)
@mends(PATCH, helped_by=["pipeline-image-padding"])
def test_one_input_with_two_prompts(task):
    prompts = [f"<unk> {question}:" for question in QUESTIONS]
    inputs = {"images": [picture(0), picture(1)], "text": prompts}
    (records,) = task.build()((item for item in [inputs]), generate_kwargs=dict(TWO_BEST), return_full_text=False)
    assert [record["input_text"] for record in records] == [prompts[0]] * 2 + [prompts[1]] * 2
    assert [texts(records[:2]), texts(records[2:])] == task.right(TWO_BEST, 2)


@only_where_needed(PATCH)
@each(IMAGE_TEXT, CAPTIONS)
def test_a_call_counts_once_in_a_list_and_alone(task):
    assert hits_of(PATCH, lambda: task.records(TWO_BEST, 1)) == 1
    assert_stands_aside(lambda: task.answers(GREEDY, 1), PATCH)


def test_near_miss_the_text_pipeline():
    assert_stands_aside(lambda: TEXT.answers(TWO_BEST, 2, batch_size=2), PATCH)


@only_where_needed(PATCH)
@each(IMAGE_TEXT)
def test_rows_that_reach_postprocess_by_another_way_count_too(task):
    pipe, ids = task.build(), torch.tensor([[5, 6]])
    outputs = {"generated_sequence": torch.tensor([[5, 6, 7], [5, 6, 8]]), "prompt_text": "the sky", "input_ids": ids}
    assert hits_of(PATCH, lambda: pipe.postprocess(outputs)) == 1


@each(IMAGE_TEXT)
def test_near_miss_a_count_of_none(task):
    pipe = task.build()
    assert_stands_aside(lambda: len(pipe.get_iterator([], 0, 2, {}, {}, {})), PATCH)


ROWS, IDS = torch.tensor([[5, 6, 7], [5, 6, 8], [5, 6, 9], [5, 6, 10]]), torch.tensor([[5, 6]])


@each(IMAGE_TEXT)
@pytest.mark.parametrize(
    ("rows", "ids"),
    [(ROWS.tolist(), IDS), (ROWS[..., None], IDS), (ROWS.float(), IDS), (ROWS, None), (ROWS, IDS.repeat(2, 1))],
    ids=["a list", "codebooks", "a waveform", "no prompt ids", "more ids than prompts"],
)
def test_near_miss_rows_that_are_not_the_candidates_of_these_prompts(task, rows, ids):
    pipe, outputs = task.build(), {"generated_sequence": rows, "prompt_text": "the sky", "input_ids": ids}
    options = pipe._sanitize_parameters(return_tensors=True)[2]
    assert_stands_aside(result_or_error(lambda: pipe.postprocess(outputs, **options)), PATCH)


@each(CAPTIONS, VISUAL_QUESTIONS)
def test_near_miss_a_model_that_does_not_generate(task):
    pipe = task.build()
    pipe.model.can_generate = lambda: False
    assert_stands_aside(lambda: len(pipe.get_iterator([], 0, 2, {}, {"num_return_sequences": 2}, {})), PATCH)

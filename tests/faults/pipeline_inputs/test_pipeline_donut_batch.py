import pytest

from genfix.toys.vision import asked
from tests.faults.pipelines import DOCUMENTS, GREEDY, TWO_BEST, layout_reader
from tests.support import assert_stands_aside, mends

PATCH = "pipeline-donut-batch"


def test_near_miss_one_question_at_a_time():
    assert_stands_aside(lambda: DOCUMENTS.records(GREEDY, 2), PATCH)


@pytest.mark.parametrize("options", [GREEDY, TWO_BEST])
@mends(PATCH)
def test_questions_of_two_lengths(options):
    assert DOCUMENTS.answers(options, 4, batch_size=3) == DOCUMENTS.right(options, 4)


@mends(PATCH)
def test_the_model_gets_each_prompt_whole_and_unpadded():
    (pipe, _), seen = DOCUMENTS.with_options(GREEDY), []
    generate = pipe.model.generate
    pipe.model.generate = lambda **call: seen.append(call["decoder_input_ids"].tolist()) or generate(**call)
    pipe([asked(0), asked(1)], batch_size=2)
    assert seen == [DOCUMENTS.encode(pipe, index)["decoder_input_ids"].tolist() for index in (0, 1)]


def test_near_miss_a_batch_for_a_model_that_points_at_its_answer():
    pipe, question = layout_reader()
    assert_stands_aside(lambda: pipe([question, question], batch_size=2), PATCH)

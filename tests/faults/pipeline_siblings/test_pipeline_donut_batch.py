import pytest

from tests.faults.pipelines import (
    DOCUMENTS,
    GREEDY,
    TWO_BEST,
)
from tests.support import assert_same_as_stock, mends

PATCH = "pipeline-donut-batch"


def test_near_miss_one_question_at_a_time():
    assert_same_as_stock(lambda: DOCUMENTS.records(GREEDY, 2), PATCH)


@pytest.mark.parametrize("options", [GREEDY, TWO_BEST])
@mends(PATCH)
def test_questions_of_two_lengths(options):
    assert DOCUMENTS.answers(options, 4, batch_size=3) == DOCUMENTS.right(options, 4)

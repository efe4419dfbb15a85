import pytest

from genfix import toys
from genfix.toys.beams import best_allowed_answer
from tests.support import (
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "scorer-dead-candidates"
pytestmark = only_where_needed(PATCH)


def test_near_miss_every_finished_beam_is_real():
    model = toys.random_model(eos=list(range(2, 12)))
    assert_stands_aside(lambda: toys.answers(model, "one", num_beams=3, early_stopping=True, max_new_tokens=9), PATCH)


def test_near_miss_the_scores_decide():
    assert_stands_aside(lambda: best_allowed_answer(early_stopping=False), PATCH)


@pytest.mark.parametrize("length_penalty", [0.0, 1.0, 2.0])
@mends(PATCH)
def test_the_answer_is_that_of_a_search_to_the_end(length_penalty):
    right = best_allowed_answer(early_stopping="never", length_penalty=length_penalty)
    assert best_allowed_answer(length_penalty=length_penalty) == right

import pytest

from genfix.toys.batching import PROMPTS, alone, model_with
from tests.faults.continuous_batching.runs import on_the_cpu, through_a_manager
from tests.support import assert_stands_aside, mends

PATCH = "continuous-window"
pytestmark = on_the_cpu


def test_near_miss_a_text_within_the_window():
    assert_stands_aside(lambda: through_a_manager(model_with(window=8), PROMPTS[:1], max_new_tokens=4), PATCH)


@pytest.mark.parametrize("room", [{}, {"max_batch_tokens": 7, "block_size": 4}])
@mends(PATCH)
def test_each_prompt_has_the_text_that_it_has_alone(room):
    right = alone(model_with(window=6), PROMPTS, max_new_tokens=10)
    assert through_a_manager(model_with(window=6), PROMPTS, room, max_new_tokens=10) == right

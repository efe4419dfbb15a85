import pytest
import torch

from tests.faults.multimodal.talks import BEAMS, FIRST, Talk
from tests.support import assert_stands_aside, mends, since

PATCH = "picture-no-cache"
pytestmark = since("4.49.0")


@pytest.mark.parametrize(
    ("name", "options"),
    [("llava", {"use_cache": False}), ("paligemma", {}), ("paligemma", {"use_cache": False, "max_new_tokens": 1})],
)
def test_near_miss_another_model_a_cache_or_one_step(name, options):
    assert_stands_aside(lambda: Talk(name).generate(FIRST, **options), PATCH)


@pytest.mark.parametrize(("rows", "options"), [([FIRST], {}), ([FIRST, [-2, 7]], {}), ([FIRST], BEAMS)])
@mends(PATCH)
def test_the_prompt_does_not_see_the_answer(rows, options):
    Talk("paligemma").check(*rows, use_cache=False, **options)


@since("5.0.0")
def test_a_begun_answer_that_the_caller_has_marked_stays_as_stock():
    types = torch.tensor([[0, 0, 0, 0, 0, 0, 1]])
    assert_stands_aside(lambda: Talk("paligemma").generate(FIRST, token_type_ids=types, use_cache=False), PATCH)

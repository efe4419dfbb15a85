import pytest

from tests.faults.multimodal.talks import FIRST, TEXT_TURN, Talk
from tests.support import assert_stands_aside, mends, since

PATCH = "turn-token-types"
pytestmark = since("4.53.0")


def test_near_miss_a_first_turn_and_one_more_token():
    def calls():
        talk = Talk("gemma3")
        return talk.generate(FIRST), talk.generate([*FIRST, 7], after=FIRST, **talk.cache_of(FIRST))

    assert_stands_aside(calls, PATCH)


@pytest.mark.parametrize("options", [{}, {"prompt_lookup_num_tokens": 2}])
@mends(PATCH, helped_by=["assisted-stop", "reused-cache", "sliding-window-drafts"])
def test_a_turn_of_text(options):
    talk = Talk("gemma3")
    talk.check([-1, 5, *TEXT_TURN], after=[-1], **talk.cache_of([-1, 5]), **options)


@pytest.mark.parametrize("drafted", [1, 2])
@mends(PATCH, helped_by=["assisted-stop", "sliding-window-drafts"])
def test_drafts_after_the_first_pass(drafted):
    Talk("gemma3").check(
        [-1, 5], prompt_lookup_num_tokens=drafted, max_new_tokens=6, suppress_tokens=[0, *range(7, 64)]
    )

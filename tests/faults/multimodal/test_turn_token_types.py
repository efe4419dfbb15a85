import pytest
import torch

from genfix import toys
from tests.faults.caches.calls import CACHE, LONG, cache_of, model_of
from tests.faults.multimodal.talks import FIRST, TEXT_TURN, Talk, or_its_error
from tests.support import SCORED, assert_stands_aside, mends, since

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


def test_near_miss_a_text_model_that_embeds_its_token_types():
    def turn():
        model = model_of("gpt2")
        inputs = toys.batch(model, LONG)
        types = {"token_type_ids": torch.zeros_like(inputs["input_ids"])}
        return model.generate(**inputs, **types, **{CACHE: cache_of(model, inputs, 4)}, max_new_tokens=2, **SCORED)

    assert_stands_aside(turn, PATCH)


def test_near_miss_a_picture_after_the_cache_keeps_its_types():
    def turn():
        talk = Talk("gemma3")
        return or_its_error(talk.generate, [5, 9, -1, 14], **talk.cache_of([5, 9]))

    assert_stands_aside(turn, PATCH)


@mends(PATCH)
def test_a_turn_of_two_tokens_right_after_a_picture():
    talk = Talk("gemma3")
    cache = talk.cache_of([5, -1])
    cache[CACHE].crop(-1)  # The closing token of the picture is the first new one.
    talk.check([5, -1, 7], after=[5, -1], **cache)


@mends(PATCH, helped_by=["assisted-stop", "picture-after-cache", "reused-cache", "sliding-window-drafts"])
def test_drafts_after_a_picture_that_follows_the_cache():
    talk = Talk("gemma3")
    options = {"prompt_lookup_num_tokens": 1, "max_new_tokens": 5, "suppress_tokens": [0, *range(7, 64)]}
    talk.check([5, -1, 6], **talk.cache_of([5]), **options)

import pytest

import genfix
from tests.faults.multimodal.talks import BEAMS, FIRST, PICTURE_TURN, SYSTEM, TEXT_TURN, TWO, Talk, models
from tests.support import assert_stands_aside, mends, since
from tools.search.models.toys import toy

PATCH = "picture-history"
pytestmark = since("5.0.0")


@models("llava", "idefics3", "qwen2-audio")
@pytest.mark.parametrize("first", [SYSTEM, FIRST])
def test_near_miss_only_the_new_pictures(name, first):
    def turn():
        talk = Talk(name)
        return talk.generate([*first, 15, -2, 8, -5, 22], after=first, **talk.cache_of(first))

    assert_stands_aside(turn, PATCH)


@models("llava", "qwen2-vl", "llava_next", "qwen2_audio")
def test_near_miss_a_picture_too_many_keeps_its_error(name):
    genfix.apply()
    talk = Talk(name)
    two = {
        key: value
        for key, value in talk.inputs([-1, 5, -2]).items()
        if not key.endswith(("ids", "attention_mask")) or "feature" in key
    }
    with pytest.raises((RuntimeError, TypeError, ValueError)):
        talk.generate(FIRST + TEXT_TURN, **two, **talk.cache_of(FIRST))


@models("qwen2-vl", "paligemma")
def test_near_miss_stocks_error_stays_before_another_fault(name):
    genfix.apply(PATCH)
    talk = Talk(name)
    cache = talk.cache_of(FIRST)
    talk.generate([-2, -5, 8])
    with pytest.raises(ValueError, match="do not match"):
        talk.generate(FIRST + TEXT_TURN, **cache)


def test_near_miss_a_long_new_turn_alone_keeps_its_error():
    genfix.apply()
    talk = Talk("llava")
    with pytest.raises(ValueError, match="do not match"):
        talk.generate([8, -2, 22, 7, 9, 11], **talk.cache_of([5, 33, 25, 40, 18, 6]))


@models("llava", "llava_next", "mistral3", "internvl", "qwen3_vl", "qwen2-audio", "gemma4")
@pytest.mark.parametrize("more", [TEXT_TURN, PICTURE_TURN, [-2, 8, -3, 7]])
@mends(PATCH, helped_by=["picture-after-cache", "picture-positions"])
def test_the_whole_chats_pictures(name, more):
    talk = Talk(name)
    talk.check(TWO + more, **talk.cache_of(TWO))


@models("idefics3", "voxtral")
@mends(PATCH)
def test_a_model_that_would_take_the_first_picture_for_the_second(name):
    talk = Talk(name)
    talk.check([*TWO, -2, -5, 7], **talk.cache_of(TWO))


@models("llava_next_video", "qwen3_vl")
@mends(PATCH, helped_by=["picture-positions"])
def test_a_cached_video_and_a_new_picture(name):
    talk, first = Talk(name), [5, -4, 9]
    talk.check(first + PICTURE_TURN, **talk.cache_of(first))


@mends(PATCH)
def test_cross_attention_keeps_its_cached_picture():
    talk, first = Talk("mllama"), [-1, 5, 9]
    talk.check(first + TEXT_TURN, **talk.cache_of(first))


@models("llava", "qwen2-vl")
@pytest.mark.parametrize("options", [BEAMS, {"prompt_lookup_num_tokens": 2}, {"assistant_model": None}])
@mends(PATCH, helped_by=["assisted-stop", "picture-positions", "picture-rows", "reused-cache"])
def test_with_beams_and_drafts(name, options):
    talk = Talk(name)
    options = {"assistant_model": toy(name, seed=1)} if "assistant_model" in options else options
    talk.check(FIRST + PICTURE_TURN, **talk.cache_of(FIRST), **options)


@since("5.18.0")
@mends(PATCH)
def test_features_that_the_caller_has_encoded():
    talk, row = Talk("llava"), FIRST + PICTURE_TURN
    features = talk.model.get_image_features(talk.inputs(row)["pixel_values"], return_dict=True)
    talk.check(row, after=row, mm_encoder_outputs={"image": features}, **talk.cache_of(FIRST))
    assert len(features.pooler_output) == 2


@mends(PATCH, helped_by=["reused-cache"])
def test_beams_on_a_turn_of_text_need_no_picture_put_in_its_row():
    talk = Talk("llava")
    talk.check(FIRST + TEXT_TURN, **talk.cache_of(FIRST), **BEAMS)

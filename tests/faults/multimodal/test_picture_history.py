import pytest

import genfix
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import BEAMS, FIRST, PICTURE_TURN, SYSTEM, TEXT_TURN, TWO, Talk, models, or_its_error
from tests.support import as_subclass, assert_stands_aside, mends, since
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


def test_near_miss_beams_on_a_new_picture_keep_their_error_without_picture_rows():
    def turn():
        talk = Talk("llava")
        cache = talk.cache_of(FIRST, FIRST)  # It has a row for each beam.
        with pytest.raises(ValueError, match="do not match"):
            talk.generate(FIRST + PICTURE_TURN, **cache, **BEAMS)

    assert_stands_aside(turn, PATCH)


@since("5.18.0")
def test_near_miss_only_the_new_pictures_where_the_config_says_that_they_are_all():
    def turn():
        talk, first = Talk("llava"), [5, -1, -2, 9]
        talk.model.config.image_seq_length = 8
        return talk.check([*first, -5, 8, -6, 7], after=first, **talk.cache_of(first))

    assert_stands_aside(turn, PATCH)


@since("5.18.0")
@pytest.mark.parametrize(
    ("name", "is_a_subclass", "rows", "options", "encoded"),
    [
        ("llava", False, 1, BEAMS, 1),
        ("llava", True, 1, {}, 1),
        ("llava", True, 1, BEAMS, 2),
        ("llava", True, 2, {}, 4),
        ("llava", False, 1, {"assistant_early_exit": 1}, 2),
        ("llava on lfm2", False, 1, {}, 1),
        ("llava on lfm2", False, 1, BEAMS, 2),
    ],
)
def test_cached_pictures_are_encoded_only_if_the_prompt_may_be_read_again(name, is_a_subclass, rows, options, encoded):
    genfix.apply()
    talk = Talk(name)
    cache = talk.cache_of(FIRST)
    if is_a_subclass:
        as_subclass(cache[CACHE])
    talk.model.config.num_hidden_layers = 2  # An early exit reads it there.
    pictures, _ = talk.count_work()
    or_its_error(talk.generate, *[FIRST + PICTURE_TURN] * rows, **cache, **options)
    assert pictures[0] == encoded


@since("5.26.0")
@pytest.mark.parametrize("has_an_assistant", [False, True])
def test_near_miss_drafts_that_would_misread_a_static_cache_keep_their_error(has_an_assistant):
    genfix.apply([PATCH, "reused-cache"])
    talk = Talk("llava on lfm2")
    cache = talk.cache_of(FIRST, cache_implementation="static")
    drafts = {"assistant_model": toy("llava")} if has_an_assistant else {"prompt_lookup_num_tokens": 2}
    with pytest.raises(ValueError, match="do not match"):
        talk.generate(FIRST + TEXT_TURN, **cache, **drafts)


@since("5.18.0")
@models("llava_next_video")
@mends(PATCH)
def test_a_cached_video_beside_pictures_whose_sizes_tell_nothing(name):
    talk, first = Talk(name), [5, -4, 9, -1, 14]
    talk.check([*first, -3, -2, 22], **talk.cache_of(first))

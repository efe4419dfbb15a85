import pytest
import torch
import transformers

import genfix
from genfix.faults.multimodal.picture_after_cache.fix import _return_the_cache, _with_padded_types
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, SYSTEM, TEXT_TURN, Talk, models
from tests.support import assert_stands_aside, mends, raises_in_a_kernel, since, within
from tools.search.models.toys import toy

PATCH = "picture-after-cache"
pytestmark = since("4.49.0")
ON_4 = not within("5.0.0")
HELP = ["audio-turns", "picture-positions"]


@models("llava", "qwen2-vl")
def test_near_miss_no_cache_or_no_new_picture(name):
    def calls():
        talk = Talk(name)
        return talk.generate(FIRST), talk.generate(FIRST + TEXT_TURN, after=FIRST, **talk.cache_of(FIRST))

    assert_stands_aside(calls, PATCH)


def test_near_miss_a_picture_too_many_keeps_its_error_and_the_cache():
    genfix.apply()
    talk = Talk("llava")
    cache = talk.cache_of(FIRST)
    three = talk.inputs([-1, -2, -5])["pixel_values"]
    with pytest.raises(ValueError, match="do not match"):
        talk.generate(FIRST + PICTURE_TURN, pixel_values=three, **cache)
    talk.check(FIRST + PICTURE_TURN, **cache)


@pytest.mark.skipif(not ON_4, reason="stock passes the picture")
@models("llava", "llava_next", "idefics3", "mistral3", "qwen2-vl", "voxtral")
@pytest.mark.parametrize(("first", "is_left_out"), [(SYSTEM, False), (FIRST, False), (FIRST, True)])
@mends(PATCH, helped_by=HELP)
def test_a_new_picture_or_sound_is_seen(name, first, is_left_out):
    talk = Talk(name)
    talk.check([*first, 15, -3, 22], after=first * is_left_out, **talk.cache_of(first))


@models("llava", "idefics3", "qwen2-vl")
def test_only_the_new_picture_is_encoded_and_only_the_new_tokens_are_read(name):
    genfix.apply()
    talk = Talk(name)
    cache = talk.cache_of(FIRST)
    pictures, widths = talk.count_work()
    talk.generate(FIRST + PICTURE_TURN, max_new_tokens=1, **cache)
    assert widths == [talk.inputs(PICTURE_TURN)["input_ids"].shape[1]]
    assert pictures == [16 if name == "qwen2-vl" else 1]


@pytest.mark.skipif(not ON_4, reason="stock passes the picture")
@models("llava", "llava_next", "idefics3")
@mends(PATCH)
def test_each_row_of_a_batch_gets_its_own_new_pictures(name):
    talk = Talk(name)
    talk.check(
        [*FIRST, 15, -2, 22, 8, 8, 8, 8, 8],
        [5, 9, -5, 14, 15, 8, 8, 8, 22, -6, 8, 8],
        **talk.cache_of(FIRST, [5, 9, -5, 14]),
    )


@models("llava_next")
@pytest.mark.parametrize("is_left_out", [False, True])
def test_pictures_side_by_side_whose_sizes_tell_nothing(name, is_left_out):
    genfix.apply()
    talk = Talk(name)
    talk.check([*FIRST, -3, -2, 22], after=FIRST * is_left_out, **talk.cache_of(FIRST))


@pytest.mark.skipif(within("5.23.0"), reason="stock passes the token types")
@models("gemma3")
@mends(PATCH)
def test_a_new_picture_attends_both_ways(name):
    talk = Talk(name)
    talk.check([5, 9, -1, 14], **talk.cache_of([5, 9]))


@models("mllama", "paligemma")
@mends(PATCH)
def test_a_prompt_whose_start_sees_the_picture_is_read_again(name):
    talk = Talk(name)
    cache = talk.cache_of(SYSTEM)
    talk.check([*SYSTEM, -1, 14], **cache)
    assert cache[CACHE].get_seq_length() == talk.inputs([*SYSTEM, -1, 14])["input_ids"].shape[1] + 2


@pytest.mark.skipif(not within("5.3.0"), reason="earlier releases take the ids for the whole prompt")
@models("gemma3")
@mends(PATCH)
def test_a_picture_among_only_the_new_tokens_attends_both_ways(name):
    talk = Talk(name)
    whole = talk.inputs(SYSTEM + PICTURE_TURN)
    new = {key: whole[key][:, len(SYSTEM) :] for key in ("input_ids", "token_type_ids")}
    output = talk.generate(SYSTEM + PICTURE_TURN, **new, **talk.cache_of(SYSTEM), output_logits=True)
    talk.judge([SYSTEM + PICTURE_TURN], output)


def test_a_prompt_cannot_be_read_again_without_its_earlier_picture():
    genfix.apply(PATCH)
    talk = Talk("paligemma")
    with pytest.raises(ValueError, match="pass the earlier pictures too"):
        talk.generate(FIRST + PICTURE_TURN, after=FIRST, **talk.cache_of(FIRST))


def test_no_hook_stays_on_the_model_after_an_error():
    genfix.apply()
    talk = Talk("llava")
    with pytest.raises(ValueError, match="do not match"):
        talk.generate([*SYSTEM, -1, -2, 7], pixel_values=torch.zeros(1, 3, 4, 4), **talk.cache_of(SYSTEM))
    assert not talk.model._forward_pre_hooks


@raises_in_a_kernel
@pytest.mark.skipif(not within("4.55.0", "5.0.0"), reason="only these take `cache_position` and drop the picture")
@pytest.mark.parametrize("is_the_users", [False, True])
def test_only_stocks_own_error_on_drafts_after_the_new_tokens_is_explained(is_the_users):
    genfix.apply()
    talk = Talk("llava")
    mask = talk.inputs(SYSTEM + PICTURE_TURN)["attention_mask"]
    where = {"attention_mask": mask, "cache_position": torch.arange(len(SYSTEM), mask.shape[1])}
    own = [lambda _, scores: scores[0][1000]] * is_the_users
    error, words = (IndexError, "index 1000") if is_the_users else (ValueError, "pass the whole prompt and a new cache")
    with pytest.raises(error, match=words):
        talk.generate(
            PICTURE_TURN, **where, **talk.cache_of(SYSTEM), assistant_model=toy("llava"), logits_processor=own
        )


@models("granite_speech")
@pytest.mark.skipif(within("5.0.0"), reason="later releases pass the sound on themselves")
def test_beams_keep_stocks_error_where_the_model_would_refuse_the_sound(name):
    genfix.apply()
    talk, row = Talk(name), [5, 9, 11, -3, 7, 8]
    cache = talk.cache_of(row)
    cache[CACHE].crop(4)  # This cuts into the sound.
    with pytest.raises(RuntimeError, match="Sizes of tensors must match"):
        talk.generate(row, **cache, num_beams=2)


@pytest.mark.parametrize(
    ("types", "right"), [([0, 1, 1], [0, 0, 0, 1, 1]), ([0, 0, 0, 1, 1], None), ([0, 0, 0], None), (None, None)]
)
def test_token_types_are_padded_only_if_they_are_the_new_tokens_and_mark_a_picture(types, right):
    inputs = {"input_ids": torch.ones(1, 3), "token_type_ids": types and torch.tensor([types])}
    changes = {name: value[0].tolist() for name, value in _with_padded_types("token_type_ids", 2, inputs).items()}
    assert changes == ({"token_type_ids": right} if right else {})


@pytest.mark.skipif(within("4.54.0"), reason="only earlier releases of the model need `use_cache` off")
@models("idefics3")
@mends(PATCH, helped_by=["assisted-stop", "placeholder-drafts", "reused-cache"])
def test_with_drafts_the_cache_goes_into_no_other_passes_output(name):
    talk = Talk(name)
    others = talk.beside_other_passes([7, -5, 8])
    talk.check(SYSTEM + PICTURE_TURN, **talk.cache_of(SYSTEM), **others, prompt_lookup_num_tokens=2)


def test_a_pass_whose_keywords_torch_withholds_keeps_its_output():
    cache = transformers.DynamicCache()
    output = {"cache": cache}
    _return_the_cache(cache, None, (), output)
    assert list(output) == ["cache"]

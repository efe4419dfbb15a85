"""Which pictures of a call come after its cache."""

import pytest

from genfix.support.multimodal.turns import Given, turn_of
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, Talk, models
from tests.support import since

pytestmark = since("4.49.0")


def turn(talk, first, more, **changes):
    call = {**talk.inputs(first + more), **talk.cache_of(first), **changes}
    return turn_of(talk.model, call.pop("input_ids"), call, talk.model.generation_config)


@models("llava", "qwen2-vl")
def test_the_cached_picture_is_told_from_the_new_one(name):
    found = turn(Talk(name), FIRST, PICTURE_TURN)
    assert (found.with_new, found.given) == ({"image"}, {"image": Given.CACHED_TOO})


def test_embeddings_already_hold_their_pictures():
    talk = Talk("llava")
    embeds = talk.model.get_input_embeddings()(talk.inputs(FIRST + PICTURE_TURN)["input_ids"])
    assert turn(talk, FIRST, PICTURE_TURN, inputs_embeds=embeds) is None


def test_a_cache_that_is_switched_off_makes_no_turn():
    talk = Talk("llava")
    call = {**talk.inputs(FIRST + PICTURE_TURN), **talk.cache_of(FIRST)}
    talk.model.generation_config.use_cache = False
    assert turn_of(talk.model, call.pop("input_ids"), call, talk.model.generation_config) is None


def test_a_call_without_pictures_or_without_a_cache_makes_no_turn():
    talk = Talk("llava")
    assert turn(talk, FIRST, PICTURE_TURN, pixel_values=None) is None
    assert turn(talk, FIRST, PICTURE_TURN, **{CACHE: None}) is None


@models("llava", "qwen2-vl", "llava-next")
def test_a_call_with_only_the_new_picture(name):
    talk = Talk(name)
    found = turn(talk, FIRST, PICTURE_TURN, **talk.inputs(FIRST + PICTURE_TURN, after=FIRST))
    assert (found.given, found.without_cached) == ({"image": Given.NEW_ONLY}, {})


@models("mllama")
@pytest.mark.parametrize(("pictures", "given"), [(2, Given.CACHED_TOO), (1, Given.NEW_ONLY)])
def test_cross_attention_keeps_all_its_pictures_beside_a_new_one(name, pictures, given):
    talk, first = Talk(name), [-1, 5, 9]
    inputs = talk.inputs(first + PICTURE_TURN)
    in_one_row = {key: inputs[key][:pictures].transpose(0, 1) for key in inputs if key.startswith(("pixel", "aspect"))}
    found = turn(talk, first, PICTURE_TURN, **in_one_row)
    assert (found.given, found.without_cached) == ({"image": given}, {})


def test_a_turn_of_text_has_no_new_modality_and_loses_all_its_pictures():
    found = turn(Talk("llava"), FIRST, [15, 22])
    assert (found.with_new, found.without_cached) == (set(), {"pixel_values": None})

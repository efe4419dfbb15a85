"""Which pictures of a call come after its cache."""

from genfix.support.multimodal.turns import Given, turn_of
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

"""Which pictures of a call come after its cache."""

import torch

from genfix.support.multimodal.inputs import placeholder_masks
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
    assert turn(Talk("llava"), FIRST, PICTURE_TURN, inputs_embeds=torch.zeros(1, 20, 32)) is None


@models("glm4v")
def test_a_videos_frames_are_no_pictures_though_they_have_that_placeholder(name):
    model = Talk(name).model
    picture, start, end = (getattr(model.config, f"{one}_token_id") for one in ("image", "video_start", "video_end"))
    masks = placeholder_masks(model, torch.tensor([[picture, start, picture, end, picture]]))
    assert [masks[modality].nonzero()[:, 1].tolist() for modality in ("image", "video")] == [[0, 4], [2]]

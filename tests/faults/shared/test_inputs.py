from types import SimpleNamespace

import pytest
import torch

from genfix.support.multimodal.inputs import is_placeholder, lacks_media_inputs, media_in, placeholder_masks

MODEL = SimpleNamespace(
    config=SimpleNamespace(image_token_index=1, video_token_id=2, audio_token_id=3, image_token_id=None)
)
DATA, WHOLE = torch.ones(1, 2), torch.ones(1, 2).long()


def test_the_placeholders_of_each_modality_are_found():
    assert is_placeholder(MODEL, torch.tensor([[0, 1, 2, 3, 4]])).tolist() == [[False, True, True, True, False]]


def test_masks_types_embeddings_and_empty_outputs_are_no_media():
    others = {"attention_mask": DATA, "token_type_ids": WHOLE, "inputs_embeds": DATA, "sizes": [], "use_cache": True}
    assert media_in({**others, "mm_encoder_outputs": {"video": None}}) == {}
    given = {"pixel_values": WHOLE, "input_features": DATA, "patches": [DATA, None]}
    assert media_in({**others, **given, "mm_encoder_outputs": {"image": 1}}).keys() == {*given, "image"}


@pytest.mark.parametrize(
    ("name", "token"), [("pixel_values", 1), ("pixel_values_videos", 2), ("input_features", 3), ("audio_values", 3)]
)
def test_each_input_serves_only_its_own_placeholders(name, token):
    lacking = [lacks_media_inputs(MODEL, torch.tensor([[other, 9]]), {name: DATA}) for other in (1, 2, 3, 4)]
    assert lacking == [other not in (token, 4) for other in (1, 2, 3, 4)]
    assert not lacks_media_inputs(MODEL, torch.tensor([[1, 2, 3]]), {"inputs_embeds": DATA})


def test_a_videos_frames_are_no_pictures_though_they_have_that_placeholder():
    ids = {"image_token_id": 1, "video_token_id": 2, "video_start_token_id": 3, "video_end_token_id": 4}
    masks = placeholder_masks(SimpleNamespace(config=SimpleNamespace(**ids)), torch.tensor([[1, 3, 1, 4, 1]]))
    assert [masks[modality].nonzero()[:, 1].tolist() for modality in ("image", "video")] == [[0, 4], [2]]

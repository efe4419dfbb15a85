from types import SimpleNamespace

import pytest
import torch

from genfix.support.multimodal.inputs import (
    is_placeholder,
    lacks_media_inputs,
    media_in,
    placeholder_ids,
    placeholder_masks,
    raw_media_by_modality,
)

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


@pytest.mark.parametrize(
    ("config", "ids"),
    [
        ({"vocabulary_map": {"<image>": 7, "<s>": 1}}, {"image": 7}),
        ({"vocabulary_map": {"<image>": 7}, "audio_token_id": 3}, {"audio": 3}),
        ({"vocabulary_map": {"<s>": 1}}, {}),
        ({"vocabulary_map": None, "image_token_id": [7]}, {}),
    ],
)
def test_the_map_of_the_vocabulary_serves_a_config_that_names_no_placeholder(config, ids):
    assert placeholder_ids(SimpleNamespace(config=SimpleNamespace(**config))) == ids


@pytest.mark.parametrize("lacking", ["video_token_id", "video_start_token_id", "video_end_token_id"])
def test_frames_are_pictures_to_a_model_that_lacks_a_mark_of_videos(lacking):
    ids = {"image_token_id": 1, "video_token_id": 2, "video_start_token_id": 3, "video_end_token_id": 4, lacking: None}
    masks = placeholder_masks(SimpleNamespace(config=SimpleNamespace(**ids)), torch.tensor([[1, 3, 1, 4, 1]]))
    assert masks["image"].nonzero()[:, 1].tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("call", "groups"),
    [
        ({"pixel_values": DATA, "image_sizes": [[4, 4]], "labels": DATA}, {"image": {"pixel_values", "image_sizes"}}),
        ({"pixel_values": DATA, "image_scale": torch.tensor(2.0), "patch_size": 2}, {"image": {"pixel_values"}}),
        ({"image_grid_thw": WHOLE, "input_features": DATA}, {"audio": {"input_features"}}),
        ({"pixel_values_videos": [DATA], "feature_attention_mask": DATA}, {"video": {"pixel_values_videos"}}),
        ({"pixel_values": [], "attention_mask": DATA}, {}),
    ],
)
def test_sizes_and_masks_count_only_beside_the_data_that_they_describe(call, groups):
    assert {modality: set(group) for modality, group in raw_media_by_modality(call).items()} == groups

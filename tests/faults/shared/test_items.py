"""The tensors of one modality are split into items in each of the layouts that processors use."""

import pytest
import torch

from genfix.support.multimodal.items import Items
from tests.faults.multimodal.talks import Talk, models
from tests.support import since

pytestmark = since("4.49.0")
PIXELS = torch.arange(2.0)[:, None, None, None].expand(2, 3, 4, 4)


@pytest.fixture(scope="module")
def model():
    return Talk("llava").model


@pytest.mark.parametrize(
    ("name", "value", "sizes"),
    [
        ("image_sizes", torch.tensor([[2, 3], [4, 5]]), [6, 20]),
        ("image_sizes", [(2, 3), (4, 5)], [6, 20]),
        ("pixel_attention_mask", torch.tensor([[[1, 1], [1, 0]], [[1, 0], [0, 0]]]), [3, 1]),
        ("image_position_ids", torch.tensor([[[0, 0], [0, 1]], [[0, 0], [-1, -1]]]), [2, 1]),
        ("image_scales", torch.tensor([[2.0, 3.0], [4.0, 5.0]]), None),
        ("image_tiles", torch.ones(2, 2, 2).long(), None),
        ("image_num_patches", torch.tensor([2, 3]), None),
        ("image_names", ["first", "second"], None),
    ],
)
def test_which_tensors_say_how_large_an_item_is(model, name, value, sizes):
    items = Items.of(model, {"pixel_values": PIXELS, name: value})
    assert (items.total, items.sizes) == (2, {name: sizes} if sizes else {})


def test_joined_patches_and_lists_follow_their_items(model):
    grid = torch.tensor([[1, 1, 2], [1, 3, 1]])
    items = Items.of(model, {"pixel_values": torch.arange(5.0)[:, None], "image_grid_thw": grid, "names": ["a", "b"]})
    chosen = items.select([[1], [0, 1]])
    assert chosen["pixel_values"].flatten().tolist() == [2, 3, 4, 0, 1, 2, 3, 4]
    assert (chosen["image_grid_thw"].tolist(), chosen["names"]) == (grid[[1, 0, 1]].tolist(), ["b", "a", "b"])


@pytest.mark.parametrize("tensors", [{"pixel_values": PIXELS[:0]}, {"pixel_values": PIXELS, "tiles": torch.ones(3)}])
def test_no_item_or_an_unknown_layout(model, tensors):
    assert Items.of(model, tensors) is None


@models("idefics3")
def test_black_tiles_are_padding_where_each_row_has_its_own(name):
    model, tiles = Talk(name).model, torch.tensor([[1.0, 2.0], [3.0, 0.0]])[..., None, None, None].expand(2, 2, 3, 4, 4)
    items = Items.of(model, {"pixel_values": tiles})
    assert (items.total, items.select([[2], [0, 1]])["pixel_values"][:, :, 0, 0, 0].tolist()) == (3, [[3, 0], [1, 2]])
    assert Items.of(model, {"pixel_values": tiles, "image_sizes": torch.ones(3, 2)}) is None

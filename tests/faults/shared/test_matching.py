"""Which items fill which placeholders. In a drawn prompt, `#` is a placeholder."""

from types import SimpleNamespace

import pytest
import torch

from genfix.support.multimodal.items import Items
from genfix.support.multimodal.matching import Evidence, contradicts_the_config, match
from tests.faults.caches.calls import model_of

DIVISIBLE, ONE_RUN_EACH, STATED = Evidence


def arguments(prompt, stated, items):
    """`items` is their number, or their sizes by the name of the tensor that gives them."""
    model, sizes = model_of("llama"), {} if isinstance(items, int) else items
    vars(model.config).update(stated)
    total = len(next(iter(sizes.values()))) if sizes else items
    return model, Items({}, total, sizes, is_by_row=False), torch.tensor([[mark == "#" for mark in prompt]])


@pytest.mark.parametrize(
    ("prompt", "stated", "items", "evidence", "cached"),
    [
        ("##..|##", {}, 2, ONE_RUN_EACH, 1),
        ("##..|##", {"image_seq_length": 2}, 2, STATED, 1),
        ("####|##", {}, 3, DIVISIBLE, 2),
        ("####|##", {"mm_tokens_per_image": 2}, 3, STATED, 2),
        ("####|##", {"image_seq_length": 0}, 3, DIVISIBLE, 2),
        ("#...|##", {}, 2, None, None),  # Items of one size fill as many each.
        ("###.|###", {}, 3, None, None),  # The second would span the cache's end.
        ("....|..", {}, 1, None, None),
        ("#...|##", {}, {"image_grid_thw": [4, 8]}, ONE_RUN_EACH, 1),
        ("#...|##", {"spatial_merge_size": 2}, {"image_grid_thw": [4, 8]}, STATED, 1),
        ("###.|#", {}, {"image_grid_thw": [4, 8, 4]}, DIVISIBLE, 2),
        ("###.|#", {}, {"image_grid_thw": [1, 2, 1]}, STATED, 2),
        ("###.|#", {}, {"image_grid_thw": [4, 8, 0, 4]}, None, None),
        ("###.|#", {"patch_size": 2}, {"image_grid_thw": [4, 8, 4]}, DIVISIBLE, 2),
        ("###.|#", {"patch_size": 2}, {"image_sizes": [4, 8, 4]}, STATED, 2),
        ("###.|#", {"patch_size": 2, "spatial_merge_size": 3}, {"image_sizes": [36, 72, 36]}, STATED, 2),
        ("###.|#", {}, {"image_grid_thw": [4, 7, 4]}, None, None),
    ],
)
def test_the_best_way_to_share_the_placeholders_out(prompt, stated, items, evidence, cached):
    model, items, marks = arguments(prompt.replace("|", ""), stated, items)
    right = None if evidence is None else (evidence, [range(cached)], [range(cached, items.total)])
    assert match(model, items, marks, prompt.index("|")) == right


@pytest.mark.parametrize(
    ("stated", "items", "contradicts"),
    [
        ({}, 3, False),
        ({"image_seq_length": 2}, 2, False),
        ({"image_seq_length": 2}, 3, True),
        ({"image_seq_length": 3}, 2, False),  # That number cannot be the whole truth.
        ({"image_seq_length": 2}, {"image_sizes": [1, 1, 1]}, False),
        ({}, {"image_grid_thw": [8, 4]}, False),
        ({"spatial_merge_size": 2}, {"image_grid_thw": [8, 8]}, False),
        ({"spatial_merge_size": 2}, {"image_grid_thw": [8, 4]}, True),
    ],
)
def test_items_beside_four_placeholders(stated, items, contradicts):
    assert contradicts_the_config(*arguments("##.##", stated, items)) is contradicts


@pytest.mark.parametrize(
    ("name", "axes", "is_matched"), [("image_sizes", 5, False), ("image_sizes", 4, True), ("image_grid_thw", 5, True)]
)
def test_the_size_of_a_picture_from_before_it_was_cut_into_tiles_tells_nothing(name, axes, is_matched):
    model, items, marks = arguments("###.#", {}, {name: [4, 8, 4]})
    found = match(model, items._replace(tensors={"pixel_values": torch.ones([3] * axes)}), marks, 4)
    assert found == ((DIVISIBLE, [range(2)], [range(2, 3)]) if is_matched else None)


@pytest.mark.parametrize(
    ("width", "sounds", "contradicts"), [(12, 2, False), (12, 4, True), (6, 1, False), (6, 2, True), (48, 3, False)]
)
def test_a_sound_fills_as_many_placeholders_as_its_frames_fill_the_projector(width, sounds, contradicts):
    ears = SimpleNamespace(max_source_positions=8, hidden_size=3, intermediate_size=width)
    assert contradicts_the_config(*arguments("##.##", {"audio_config": ears}, sounds)) is contradicts

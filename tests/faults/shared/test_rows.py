"""Which pictures each beam gets. In a drawn prompt, `#` is a placeholder, and a picture is filled with its number."""

import pytest
import torch
import transformers

from genfix.support.multimodal.rows import regrouped
from tests.faults.caches.calls import CACHE, cache_of, model_of
from tests.support import since

pytestmark = since("4.49.0")
AS_THEY_ARE, CANNOT_TELL = {}, None


def beams_of(rows, pictures, cached=0, **more):
    """The arguments of `regrouped`, as stock has repeated them for two beams."""
    model = model_of("llama")
    model.config.image_token_id = 7
    ids = torch.tensor([[7 if mark == "#" else 5 for mark in row] for row in rows])
    call = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "pixel_values": torch.arange(float(pictures))}
    call = {name: value.repeat_interleave(2, dim=0) for name, value in (call | more).items()}
    call |= {CACHE: cache_of(model, call, cached)} if cached else {}
    return model, call.pop("input_ids"), call, transformers.GenerationConfig(num_beams=2)


def order_in(changes):
    return changes and changes["pixel_values"].tolist()


@pytest.mark.parametrize(
    ("rows", "pictures", "cached", "order"),
    [
        (["#.#"], 2, 0, [0, 1, 0, 1]),
        (["#.#", "..#"], 3, 0, [0, 1, 0, 1, 2, 2]),
        (["...", "#.#"], 2, 0, [0, 1, 0, 1]),
        (["#..", "..#"], 2, 0, AS_THEY_ARE),
        (["#..", "...", "..#"], 2, 0, AS_THEY_ARE),
        (["...", "..."], 3, 0, AS_THEY_ARE),
        (["###", ".##"], 3, 0, CANNOT_TELL),
        (["#.#.#", "#...."], 2, 2, [0, 1, 0, 1]),  # Only the new ones, which are as many as the rows by chance.
        (["#.#.#", "#...."], 4, 2, [0, 1, 2, 0, 1, 2, 3, 3]),
        (["#..", "#.."], 2, 2, AS_THEY_ARE),
        (["#.#.", "...."], 2, 3, [0, 1, 0, 1]),
    ],
)
def test_each_beam_gets_the_pictures_of_its_row(rows, pictures, cached, order):
    assert order_in(regrouped(*beams_of(rows, pictures, cached))) == order


@pytest.mark.parametrize(
    ("rows", "stated", "order"),
    [
        (["###", ".##"], [2, 1], [0, 1, 0, 1, 2, 2]),
        (["###", ".##"], [1, 2], [0, 0, 1, 2, 1, 2]),
        (["###", ".##"], [1, 1], CANNOT_TELL),
        (["###", ".##"], [2, 2], CANNOT_TELL),
        (["###", ".##"], [1, 1, 1], CANNOT_TELL),
        (["#.#", "..#"], [1, 1], [0, 1, 0, 1, 2, 2]),
    ],
)
def test_the_processors_count_for_each_row_holds_if_it_fits_the_batch(rows, stated, order):
    assert order_in(regrouped(*beams_of(rows, 3, batch_num_images=torch.tensor(stated)))) == order


def test_the_patches_of_one_picture_stay_together():
    grids = torch.tensor([[1, 1, 2], [1, 1, 3]])
    changes = regrouped(*beams_of(["##.", "###"], 5, image_grid_thw=grids))
    assert order_in(changes) == [0, 1, 0, 1, 2, 3, 4, 2, 3, 4]
    assert changes["image_grid_thw"][:, 2].tolist() == [2, 2, 3, 3]


def test_tensors_that_fit_no_layout_cannot_be_regrouped():
    assert regrouped(*beams_of(["##.", "###"], 4, image_grid_thw=torch.tensor([[1, 1, 2], [1, 1, 3]]))) is None


@pytest.mark.parametrize("pictures", [[0.0, 1.0, 0.0, 1.0], [0.0, 0.0, 0.0]])
def test_pictures_that_a_subclass_has_repeated_in_its_own_way_stay(pictures):
    model, ids, call, config = beams_of(["#.#"], 2)
    assert regrouped(model, ids, {**call, "pixel_values": torch.tensor(pictures)}, config) == {}


def test_a_list_that_stock_has_not_repeated_is_left_out():
    model, ids, call, config = beams_of(["#.#"], 2)
    assert list(regrouped(model, ids, {**call, "image_sizes": [[4, 4], [4, 8]]}, config)) == ["pixel_values"]


def test_ids_with_several_codebooks_and_pictures_for_cross_attention_stay():
    model, ids, call, config = beams_of(["#.#"], 2)
    assert regrouped(model, ids[..., None], call, config) == {}
    assert regrouped(model, ids, {**call, "cross_attention_mask": torch.ones(2, 3, 2, 1)}, config) == {}

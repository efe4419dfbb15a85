"""A prompt that is read again gets the positions of a first reading."""

import pytest
import torch
import transformers

from genfix.support.cache import reprefill
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE, LONG, SHORT, model_of
from tests.faults.caches.loops import left_by_generate, loop_call
from tests.faults.caches.pictures import FIRST, families
from tests.support import SCORED, as_subclass, close, since
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy


@since("5.3.0")
@families("qwen2-vl")
@pytest.mark.parametrize("has_a_mask", [True, False])
def test_positions_that_were_only_offset_are_computed_again(family, has_a_mask):
    model, call = toy(family), encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)])
    ids = call.pop("input_ids")
    right = model._prepare_position_ids_for_generation(ids, dict(call))
    call |= {
        "position_ids": torch.arange(ids.shape[1])[None, None],
        "generation_config": transformers.GenerationConfig(),
    }
    if not has_a_mask:
        call["attention_mask"] = None
    reprefill.prepare_or_raise(model, ids, call, "")
    assert torch.equal(call["position_ids"], right)


@since("5.3.0")
@families("qwen2-vl")
def test_the_callers_own_positions_stay(family):
    call = encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)])
    ids = call.pop("input_ids")
    own = torch.arange(ids.shape[1]).expand(3, 1, -1)
    call |= {"position_ids": own, "generation_config": transformers.GenerationConfig()}
    reprefill.prepare_or_raise(toy(family), ids, call, "")
    assert call["position_ids"] is own


@pytest.mark.parametrize(
    ("masked", "positions", "total"), [(None, None, 3), (7, None, 7), (3, [4, 5, 6], 7), (None, [], 3), (3, [1], 3)]
)
def test_the_text_is_as_long_as_the_ids_the_mask_or_the_last_position_say(masked, positions, total):
    call = loop_call(None, masked, cache_position=None if positions is None else torch.tensor(positions))
    assert reprefill.total_length(torch.ones(1, 3), call) == total


@families("qwen2-vl")
def test_a_call_without_positions_gets_none_and_loses_its_place_in_the_cache(family):
    call = loop_call(None, 3, cache_position=torch.arange(1, 3))
    reprefill.prepare_or_raise(toy(family), torch.tensor([LONG[:3]]), call, "")
    assert not {"position_ids", "cache_position"} & call.keys()


@since("5.3.0")
@families("qwen2-vl")
def test_positions_of_two_axes_are_the_callers(family):
    call = encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)])
    ids = call.pop("input_ids")
    own = torch.arange(ids.shape[1])[None]
    reprefill.prepare_or_raise(toy(family), ids, call := loop_call(**call, position_ids=own), "")
    assert call["position_ids"] is own


@since("5.3.0")
@families("qwen2-vl")
def test_the_positions_of_embeddings_start_again(family):
    call = loop_call(inputs_embeds=torch.zeros(1, 4, 16), position_ids=torch.arange(3, 7)[None, None])
    reprefill.prepare_or_raise(toy(family), torch.ones(1, 0).long(), call, "")
    assert call["position_ids"].flatten(0, -2).unique(dim=0).tolist() == [[0, 1, 2, 3]]


@since("4.49.0")
@pytest.mark.parametrize("kind", ["dynamic", "static", "subclass"])
def test_the_callers_cache_ends_up_with_the_prompt_alone(kind):
    def loop(model, ids, generation_config, **arguments):
        assert "cache_position" not in arguments
        if kind == "subclass":  # As a model that makes a cache of its own class.
            arguments[CACHE] = type(cache)()
        return model.generate(ids, **arguments, max_new_tokens=1, **SCORED)

    model = model_of("llama")
    cache = left_by_generate(model, SHORT, cache_implementation="static" if kind == "static" else None)
    if kind == "subclass":
        as_subclass(cache)
    call = loop_call(cache, 4, {"return_dict_in_generate": True}, cache_position=torch.arange(3, 4))
    output = reprefill.decode_from_the_start(loop, model, torch.tensor([LONG[:4]]), call)
    close(output.scores[0], model(torch.tensor([LONG[:4]])).logits[:, -1])
    assert output[CACHE] is cache
    assert cache.get_seq_length() == 4


@since("5.3.0")
@families("qwen2-vl")
@pytest.mark.parametrize("grid", ["image_grid_thw", "video_grid_thw"])
def test_the_positions_of_a_picture_or_a_video_are_computed_from_its_grid(family, grid):
    model, inputs = toy(family), encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)])
    ids, types, pixels = inputs["input_ids"], inputs["mm_token_type_ids"], "pixel_values"
    if grid == "video_grid_thw":
        ids, types, pixels = ids.masked_fill(types > 0, model.config.video_token_id), types * 2, "pixel_values_videos"
    offset = torch.arange(ids.shape[1])[None, None]
    call = loop_call(
        None, ids.shape[1], position_ids=offset, mm_token_type_ids=types, **{pixels: inputs["pixel_values"]}
    )
    with pytest.raises(ValueError, match="the positions of its pictures cannot be computed again"):
        reprefill.prepare_or_raise(model, ids, call, "")
    call[grid] = inputs["image_grid_thw"]
    reprefill.prepare_or_raise(model, ids, call, "")
    assert call["position_ids"][-1, 0, -1] == ids.shape[1] - 3  # Four placeholders take two positions.

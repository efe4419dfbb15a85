import pytest
import torch

import genfix
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, SAMPLES, SYSTEM, TEXT_TURN, Talk, models
from tests.support import assert_same_as_stock, close, since, within

pytestmark = since("4.49.0")


def with_override(talk, edit):
    """`edit` gets the model, the result of `super()` and the call's pictures, in each pass of several tokens."""

    class Own(type(talk.model)):
        def prepare_inputs_for_generation(self, input_ids, past_key_values=None, **kwargs):
            inputs = super().prepare_inputs_for_generation(input_ids, past_key_values=past_key_values, **kwargs)
            return edit(self, inputs, kwargs.get("pixel_values")) if inputs["input_ids"].shape[1] > 1 else inputs

    talk.model.__class__ = Own
    return talk


def dims_the_new_picture(_, inputs, pictures):
    return {**inputs, "pixel_values": pictures[-1:] / 2}


def embeds_the_text(model, inputs, _):
    return {**inputs, "input_ids": None, "inputs_embeds": model.get_input_embeddings()(inputs["input_ids"])}


def embeds_its_own_features(model, inputs, _):
    is_a_picture = inputs["input_ids"] == model.config.image_token_index
    embedded = embeds_the_text(model, inputs, None)
    return {
        **embedded,
        "inputs_embeds": embedded["inputs_embeds"].masked_fill(is_a_picture[..., None], 0.5),
        "pixel_values": None,
    }


def steers_the_text(model, inputs, _):
    return {**inputs, "inputs_embeds": model.get_input_embeddings()(inputs["input_ids"]) + 0.01}


def embeds_token_zero_for_the_placeholders(model, inputs, _):
    ids = inputs["input_ids"]
    return {**inputs, "inputs_embeds": model.get_input_embeddings()(ids * (ids != model.config.image_token_id))}


def embeds_its_own_features_beside_the_ids(model, inputs, _):
    is_a_picture = inputs["input_ids"] == model.config.image_token_id
    embeds = model.get_input_embeddings()(inputs["input_ids"]).masked_fill(is_a_picture[..., None], 0.5)
    return {**inputs, "inputs_embeds": embeds, "pixel_values": None}


def dims_the_pictures_in_place(_, inputs, __):
    inputs["pixel_values"] /= 2
    return inputs


def copies_each_tensor(_, inputs, __):
    return {name: value.clone() if torch.is_tensor(value) else value for name, value in inputs.items()}


def casts_the_pictures(_, inputs, __):
    pictures = inputs.get("pixel_values")
    return inputs if pictures is None else {**inputs, "pixel_values": pictures.half()}


# From 5.18, generate() has encoded the pictures before this method sees them.
sees_the_pictures = pytest.mark.skipif(within("5.18.0"), reason="the method gets no pictures")


@sees_the_pictures
@pytest.mark.parametrize("first", [SYSTEM, FIRST])
@pytest.mark.parametrize("edit", [dims_the_new_picture, embeds_its_own_features])
def test_near_miss_a_subclass_that_sees_to_the_new_picture_itself(first, edit):
    def run():
        talk = Talk("llava")
        cache = talk.cache_of(first)
        return with_override(talk, edit).generate(first + PICTURE_TURN, **cache).scores

    assert_same_as_stock(run, "picture-after-cache")
    assert_same_as_stock(run)


@models("llava", "qwen2-vl", "idefics3")
@pytest.mark.parametrize("options", [{}, SAMPLES])
@pytest.mark.parametrize("first", [SYSTEM, FIRST])
def test_a_subclass_that_only_copies_tensors_sees_the_new_picture(name, first, options):
    genfix.apply()
    talk = Talk(name)
    cache = talk.cache_of(first)
    with_override(talk, copies_each_tensor).check(first + PICTURE_TURN, **cache, **options)


@sees_the_pictures
@since("4.53.0")
@pytest.mark.parametrize("turn", [TEXT_TURN, PICTURE_TURN])
def test_a_subclass_that_embeds_only_the_text_leaves_the_pictures_to_the_model(turn):
    genfix.apply()
    talk = Talk("llava")
    cache = talk.cache_of(FIRST)
    with_override(talk, embeds_the_text).check(FIRST + turn, **cache)


@sees_the_pictures
@since("5.0.0")
def test_the_new_picture_keeps_the_dtype_that_a_subclass_gave_it():
    genfix.apply()
    talk, seen = Talk("llava"), []
    cache = talk.cache_of(FIRST)
    talk.model.register_forward_hook(lambda _, __, call, ___: seen.append(call.get("pixel_values")), with_kwargs=True)
    with_override(talk, casts_the_pictures).generate(FIRST + PICTURE_TURN, **cache)
    assert (len(seen[0]), seen[0].dtype) == (1, torch.half)


@sees_the_pictures
@since("4.57.0")
@pytest.mark.parametrize("options", [{}, {"num_beams": 2}])
@pytest.mark.parametrize(
    "edit", [steers_the_text, embeds_token_zero_for_the_placeholders, embeds_its_own_features_beside_the_ids]
)
def test_a_subclass_that_passes_embeddings_beside_the_ids_gets_what_it_does_without_a_cache(edit, options):
    genfix.apply()
    talk, uncached = (with_override(Talk("qwen2-vl"), edit) for _ in range(2))
    seen = talk.generate(FIRST + PICTURE_TURN, **talk.cache_of(FIRST), **options).scores[0]
    close(seen, uncached.generate(FIRST + PICTURE_TURN, **options).scores[0], 1e-3)


@sees_the_pictures
@since("5.0.0")
def test_near_miss_an_edit_in_place_keeps_stocks_error():
    genfix.apply()
    talk = Talk("llava")
    cache = talk.cache_of(FIRST)
    with pytest.raises(ValueError, match="do not match"):
        with_override(talk, dims_the_pictures_in_place).generate(FIRST + PICTURE_TURN, **cache)

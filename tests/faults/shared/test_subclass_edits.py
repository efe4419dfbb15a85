import pytest
import torch

import genfix
from genfix.support.multimodal.subclass_edits import without_undoing_edits
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, SAMPLES, SYSTEM, TEXT_TURN, Talk, models
from tests.support import as_subclass, assert_identical, assert_same_as_stock, close, since, within
from tools.search.models.toys import toy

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


BOTH, NEW, IDS = torch.tensor([1.0, 2.0]), torch.tensor([2.0]), torch.tensor([[5, 60, 60, 9]])
CHANGES = {"pixel_values": NEW, "input_features": None, "use_cache": False}


def fitted(model, inputs, call=None):
    """What is left of `CHANGES` for a pass with these inputs, which a subclass has prepared."""
    as_subclass(model, prepare_inputs_for_generation=lambda *_, **__: inputs)
    return without_undoing_edits(model, {"pixel_values": BOTH} if call is None else call, CHANGES)(inputs)


@pytest.mark.parametrize(
    ("passed", "call", "right"),
    [
        (None, None, CHANGES),
        (BOTH.half(), None, {**CHANGES, "pixel_values": NEW.half()}),
        (NEW.half(), None, {**CHANGES, "pixel_values": NEW.half()}),
        (NEW, {}, CHANGES),
        (BOTH, {}, {"use_cache": False}),
        (BOTH / 2, None, {"use_cache": False}),
    ],
)
def test_pictures_are_replaced_only_while_they_are_the_callers_or_the_new_ones(passed, call, right):
    assert_identical(fitted(toy("llava"), {"input_ids": IDS, "pixel_values": passed}, call), right)


@pytest.mark.parametrize(
    ("embedded", "pad", "has_merged"),
    [(60, 0, False), (0, 3, False), (3, 3, False), (3, 0, True), (1, None, True), (3, -1, True), (0, -1, False)],
)
def test_the_pad_token_or_token_zero_in_a_placeholders_place_is_no_feature(embedded, pad, has_merged):
    model = toy("llava")
    model.config.text_config.pad_token_id = pad
    embeds = model.get_input_embeddings()(IDS.masked_fill(IDS == 60, embedded))
    left = fitted(model, {"input_ids": IDS, "inputs_embeds": embeds})
    assert list(left) == (["input_features"] if has_merged else list(CHANGES))


@pytest.mark.parametrize(("factor", "has_merged"), [(1.5, False), (2.5, True)])
def test_placeholders_that_are_steered_over_twice_as_far_as_the_text_hold_features(factor, has_merged):
    model = toy("llava")
    embeds = model.get_input_embeddings()(IDS) + torch.where(IDS == 60, factor, 1.0)[..., None] / 16
    assert ("pixel_values" not in fitted(model, {"input_ids": IDS, "inputs_embeds": embeds})) is has_merged


@pytest.mark.parametrize("ids", [None, IDS[:, :3]])
@pytest.mark.parametrize(
    ("placeholder", "embedded", "has_merged"), [(60, 60, False), (60, 8, True), (63, 8, True), (64, 8, False)]
)
def test_without_their_ids_embeddings_show_a_placeholder_only_if_the_table_has_it(
    ids, placeholder, embedded, has_merged
):
    model = toy("llava")
    model.config.image_token_index = placeholder
    embeds = model.get_input_embeddings()(IDS.masked_fill(IDS == 60, embedded))
    assert ("pixel_values" not in fitted(model, {"input_ids": ids, "inputs_embeds": embeds})) is has_merged

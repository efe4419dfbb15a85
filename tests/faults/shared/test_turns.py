"""Which pictures of a call come after its cache."""

import pytest
import torch
import transformers
from transformers.modeling_outputs import BaseModelOutputWithPooling

from genfix.support.multimodal.turns import Given, Turn, must_read_again, refuses_the_sounds, turn_of
from tests.faults.caches.calls import CACHE, cache_of, model_of
from tests.faults.multimodal.talks import FIRST, PICTURE_TURN, Talk, models
from tests.support import as_subclass, since, within
from tools.search.models.toys import toy

pytestmark = since("4.49.0")
NEW_ONLY, CACHED_TOO, UNKNOWN = Given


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


def test_a_cache_that_is_switched_off_makes_no_turn():
    talk = Talk("llava")
    call = {**talk.inputs(FIRST + PICTURE_TURN), **talk.cache_of(FIRST)}
    talk.model.generation_config.use_cache = False
    assert turn_of(talk.model, call.pop("input_ids"), call, talk.model.generation_config) is None


def test_a_call_without_pictures_or_without_a_cache_makes_no_turn():
    talk = Talk("llava")
    assert turn(talk, FIRST, PICTURE_TURN, pixel_values=None) is None
    assert turn(talk, FIRST, PICTURE_TURN, **{CACHE: None}) is None


@models("llava", "qwen2-vl", "llava-next")
def test_a_call_with_only_the_new_picture(name):
    talk = Talk(name)
    found = turn(talk, FIRST, PICTURE_TURN, **talk.inputs(FIRST + PICTURE_TURN, after=FIRST))
    assert (found.given, found.without_cached) == ({"image": Given.NEW_ONLY}, {})


@models("mllama")
@pytest.mark.parametrize(("pictures", "given"), [(2, Given.CACHED_TOO), (1, Given.NEW_ONLY)])
def test_cross_attention_keeps_all_its_pictures_beside_a_new_one(name, pictures, given):
    talk, first = Talk(name), [-1, 5, 9]
    inputs = talk.inputs(first + PICTURE_TURN)
    in_one_row = {key: inputs[key][:pictures].transpose(0, 1) for key in inputs if key.startswith(("pixel", "aspect"))}
    found = turn(talk, first, PICTURE_TURN, **in_one_row)
    assert (found.given, found.without_cached) == ({"image": given}, {})


def test_a_turn_of_text_has_no_new_modality_and_loses_all_its_pictures():
    found = turn(Talk("llava"), FIRST, [15, 22])
    assert (found.with_new, found.without_cached) == (set(), {"pixel_values": None})


def drawn(prompt, stated=None, **media):
    """The arguments of `turn_of`. In the prompt, `#` is a placeholder, `|` the cache's end and a space a new row."""
    model = model_of("llama")
    vars(model.config).update(image_token_id=7, image_seq_length=stated)
    ids = torch.tensor([[7 if mark == "#" else 5 for mark in row] for row in prompt.replace("|", "").split()])
    call = {"attention_mask": torch.ones_like(ids), **media}
    return model, ids, {**call, CACHE: cache_of(model, {**call, "input_ids": ids}, prompt.index("|"))}, None


def kept_in(found):
    """The numbers of the pictures that are left, or "all" if the call stays as it is."""
    if not found.without_cached:
        return "all"
    return [] if (pictures := found.without_cached["pixel_values"]) is None else pictures.tolist()


@pytest.mark.parametrize(
    ("prompt", "stated", "pictures", "given", "kept"),
    [
        ("##.|##", None, 2, CACHED_TOO, [1]),
        ("##.|##", None, 1, NEW_ONLY, "all"),
        ("####|##", None, 3, CACHED_TOO, [2]),
        ("####|##.##", None, 2, NEW_ONLY, "all"),  # One run each says more than an equal share.
        ("####|##.##", 4, 2, CACHED_TOO, [1]),
        ("####|####", None, 4, UNKNOWN, [2, 3]),  # They may fill two placeholders each, or only the new ones.
        ("####|####", 1, 4, NEW_ONLY, "all"),
        ("####|####", 4, 4, UNKNOWN, "all"),
        ("##.|##", 4, 2, CACHED_TOO, [1]),  # The runs count for more than the config.
        ("#.|####", None, 2, UNKNOWN, "all"),
        ("#.|####", None, 3, UNKNOWN, "all"),
        ("##.##|.", None, 2, CACHED_TOO, []),
        ("####|.", None, 2, UNKNOWN, "all"),
        ("####|.", None, 3, UNKNOWN, "all"),
    ],
)
def test_the_reading_with_the_better_evidence_holds(prompt, stated, pictures, given, kept):
    found = turn_of(*drawn(prompt, stated, pixel_values=torch.arange(float(pictures))))
    assert (found.given, kept_in(found)) == ({"image": given}, kept)


@pytest.mark.parametrize("prompt", ["##.|##", "##.##|."])
def test_tensors_that_fit_no_layout_tell_nothing(prompt):
    found = turn_of(*drawn(prompt, pixel_values=torch.ones(3), image_sizes=torch.ones(2)))
    assert (found.given, kept_in(found)) == ({"image": UNKNOWN}, "all")


@pytest.mark.parametrize(
    ("prompt", "counts", "given", "kept"),
    [
        ("#.|#", [2], CACHED_TOO, [1]),
        ("#.|. ..|#", [1, 1], CACHED_TOO, [1]),
        ("#.|# ..|#", [2, 1], UNKNOWN, "all"),
    ],
)
def test_a_batchs_count_of_several_pictures_in_a_row_cannot_be_cut(prompt, counts, given, kept):
    found = turn_of(*drawn(prompt, pixel_values=torch.arange(float(sum(counts))), batch_num_images=counts))
    assert (found.given, kept_in(found)) == ({"image": given}, kept)


@pytest.mark.parametrize(
    ("prompt", "features", "given", "kept"),
    [
        ("##.|#", 3, CACHED_TOO, [2]),
        ("##|#. #.|##", 6, CACHED_TOO, [2, 4, 5]),
        ("##|.", 2, CACHED_TOO, None),
        ("##.|#", 1, NEW_ONLY, "all"),
        ("##.|#", 2, UNKNOWN, "all"),
        ("##.|#", 4, UNKNOWN, "all"),
        ("##|.", 0, UNKNOWN, "all"),
    ],
)
def test_encoded_features_are_told_apart_by_their_number(prompt, features, given, kept):
    output = BaseModelOutputWithPooling(pooler_output=torch.arange(float(features))[:, None])
    found = turn_of(*drawn(prompt, mm_encoder_outputs={"image": output}))
    left = found.without_cached["mm_encoder_outputs"]["image"] if found.without_cached else "all"
    left = left if left is None or isinstance(left, str) else left.pooler_output.flatten().tolist()
    assert (found.given, left) == ({"image": given}, kept)


@pytest.mark.parametrize("case", ["codebooks", "an assistant", "a prefix", "no new token"])
def test_a_call_whose_new_tokens_cannot_be_told_makes_no_turn(case):
    model, ids, call, _ = drawn("#.#|" if case == "no new token" else "#.|#", pixel_values=torch.ones(2))
    config = transformers.GenerationConfig()
    config.is_assistant = case == "an assistant"
    if case == "a prefix":
        model.base_model.prompt_length = 2  # As CPM-Ant has.
    assert turn_of(model, ids[..., None] if case == "codebooks" else ids, call, config) is None


@models("gemma3")
@pytest.mark.parametrize("has_types", [False, True])
@pytest.mark.parametrize(("kind", "fixed_in"), [("dynamic", "4.53.0"), ("another", "5.23.0")])
def test_a_picture_that_attends_both_ways_is_read_again_where_its_mask_cannot_be_built(name, has_types, kind, fixed_in):
    cache = transformers.DynamicCache() if kind == "dynamic" else as_subclass(transformers.DynamicCache())
    call = {CACHE: cache, "token_type_ids": torch.ones(1, 2) if has_types else None}
    assert must_read_again(toy(name), call) is (has_types and not within(fixed_in))


@models("granite_speech")
@pytest.mark.parametrize(
    ("new", "lengths", "is_refused"),
    [
        ([2], [2], False),
        ([2], [3], True),
        ([2], [2, 2], True),
        ([2, 0], [2], False),
        ([2, 3], [2, 3], False),
        ([2, 3], [3, 2], True),
        ([2, 2, 0], [2, 2], True),
    ],
)
def test_granite_speech_needs_a_sound_as_long_as_a_rows_new_placeholders(name, new, lengths, is_refused):
    model = toy(name)
    ids = torch.tensor([[1, *[1] * count, *[0] * (3 - count)] for count in new]) * model.config.audio_token_index
    sounds = {"input_features_mask": torch.arange(3) < torch.tensor(lengths)[:, None]}
    is_refused &= not within("5.9.0")
    assert refuses_the_sounds(model, ids, sounds, Turn(1, {"audio"}, {}, {})) is is_refused
    with_cached = {"input_features_mask": torch.ones(5, 3)}
    assert refuses_the_sounds(model, ids, with_cached, Turn(1, {"audio"}, {}, sounds)) is is_refused

"""The predicate is true exactly where stock's text is wrong."""

import pytest
import torch
import transformers

import genfix
from genfix.support.multimodal.second_faults import (
    has_multimodal_fault,
    has_valid_rope_deltas,
    lacks_the_offset_of_the_cache,
    misreads_the_turn,
)
from genfix.toys.multimodal_calls import encoded, padded, spelled
from tests.faults.caches.calls import CACHE
from tests.faults.caches.pictures import FIRST, TURN, Chat, families
from tests.faults.multimodal.talks import Talk, models
from tests.support import SCORED, as_subclass, close, fails, since, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

pytestmark = since("4.49.0")


def predictions(model):
    """A list that gains what the predicate says of each call, as its loop starts."""
    said = []

    class Asking(type(model)):
        def _sample(self, input_ids, *args, **call):
            said.append(has_multimodal_fault(self, input_ids, call, call["generation_config"]))
            return super()._sample(input_ids, *args, **call)

    model.__class__ = Asking
    return said


@families("llava", "qwen2.5-vl")
@pytest.mark.parametrize(("first", "more"), [(FIRST, TURN), (TURN, FIRST)])
@pytest.mark.parametrize("has_another_call", [False, True])
def test_a_second_turn(family, first, more, has_another_call):
    chat = Chat(family, first)
    if has_another_call:
        chat.other_call()
    said = predictions(chat.model)
    assert [fails(chat.go_on, more)] == said


@families("llava", "qwen2-vl", "qwen2-audio")
@pytest.mark.parametrize("rows", [[[-1, 5], [-2, 7]], [[-1, 5, -2, 7]], [[-1, 5, -2, 7], [9, 8]]])
@pytest.mark.parametrize("samples", [1, 2])
def test_several_samples(family, rows, samples):
    if family == "qwen2-audio" and (len(rows[-1]) == 2 < len(rows[0]) or not within("4.53.0")):
        pytest.skip("stock raises on a row with no sound, and older releases merge sounds in another way")

    def check():
        inputs = encoded(FAMILIES[family], padded([spelled(FAMILIES[family], row) for row in rows], "left"))
        options = {"do_sample": True, "top_k": 0, "num_return_sequences": samples, "max_new_tokens": 1}
        scores = model.generate(**inputs, **options, **SCORED).scores[0]
        close(
            scores,
            toy(family).generate(**inputs, max_new_tokens=1, **SCORED).scores[0].repeat_interleave(samples, 0),
            1e-3,
        )

    said = predictions(model := toy(family))
    assert [fails(check)] == said


@families("qwen2-vl")
def test_padding_between_the_turns_and_new_tokens_alone(family):
    chat, config = Chat(family), transformers.GenerationConfig(num_beams=1, num_return_sequences=1)
    inputs = {
        **encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST + TURN)], pictures_from=99),
        CACHE: chat.cache,
    }
    ids = inputs.pop("input_ids")
    assert has_multimodal_fault(chat.model, ids, inputs, config) == fails(Chat(family).go_on)
    assert has_multimodal_fault(chat.model, ids[:, -3:], inputs, config)  # It cannot be told, as no id is cached.
    inputs["attention_mask"] = inputs["attention_mask"].index_fill(1, torch.tensor(ids.shape[1] - 3), 0)
    assert has_multimodal_fault(chat.model, ids, inputs, config)


@families("llava", "gemma3", "qwen2-vl")
@pytest.mark.parametrize("gives_the_cached_ids", [True, False])
def test_which_models_see_a_picture_after_the_cache(family, gives_the_cached_ids):
    if family == "gemma3" and not within("4.53.0"):
        pytest.skip("its cache does not know its length")
    chat, row = Chat(family, TURN), spelled(FAMILIES[family], [*TURN, -1, 5, -2, 9])
    inputs = {**encoded(FAMILIES[family], [row], pictures_from=3), CACHE: chat.cache}
    ids = inputs.pop("input_ids")[:, 0 if gives_the_cached_ids else 3 :]
    if family == "qwen2-vl" and within("5.23.0"):  # generate() makes positions on several axes.
        inputs["position_ids"] = torch.arange(ids.shape[1]).expand(3, 1, -1)
    is_seen = within("5.0.0" if family == "llava" else "5.23.0") and (gives_the_cached_ids or family == "llava")
    assert has_multimodal_fault(chat.model, ids, inputs, transformers.GenerationConfig()) is not is_seen


@pytest.mark.skipif("qwen2-audio" not in FAMILIES, reason="this release's Qwen2-Audio does not run")
def test_two_sounds_are_no_fault_where_the_number_of_beams_is_unset():
    family, config = FAMILIES["qwen2-audio"], transformers.GenerationConfig()
    inputs = encoded(family, [spelled(family, [-1, 5, -2, 7])])
    assert not has_multimodal_fault(toy("qwen2-audio"), inputs.pop("input_ids"), inputs, config)


def turn_after(talk, first, more, **options):
    """The ids and the other arguments of a turn, and the number of cached tokens."""
    call = {**talk.inputs(first + more), **talk.cache_of(first), **options}
    return call.pop("input_ids"), call, talk.inputs(first)["input_ids"].shape[1]


@pytest.mark.parametrize(
    ("name", "row"), [("qwen2.5-vl", [5, -1, 7]), ("qwen2.5-vl", [5, 9, 7]), ("llava", [5, -1, 7])]
)
def test_a_static_cache(name, row):
    talk, static = Talk(name), {"cache_implementation": "static"}
    if not within("4.53.0"):  # Qwen-VL takes only one that the caller has made.
        static = {CACHE: transformers.StaticCache(talk.model.config.get_text_config(), 1, 20, "cpu")}
    said = predictions(talk.model)
    assert [fails(talk.check, row, **static)] == said


def test_ids_with_several_codebooks_are_not_judged():
    talk, config = Talk("paligemma"), transformers.GenerationConfig()
    ids, call, _ = turn_after(talk, [-1, 5], [9, 7])
    assert has_multimodal_fault(talk.model, ids, call, config)
    assert not has_multimodal_fault(talk.model, ids[..., None], call, config)


@pytest.mark.parametrize("has_another_call", [False, True])
def test_the_offset_is_checked_without_a_mask_too(has_another_call):
    talk = Talk("qwen2-vl" if within("5.3.0") else "qwen2.5-vl")  # On some releases, the other's own offset is wrong.
    ids, cache = talk.inputs([5, -1, 7, 9, 8])["input_ids"], talk.forward_cache_of([5, -1, 7])
    if has_another_call:
        talk.forward_cache_of([-2, -5, 8])
    assert has_valid_rope_deltas(talk.model, ids, cache, 8) is not has_another_call


@pytest.mark.parametrize(
    ("name", "is_whole", "has_positions", "lacks"),
    [
        ("qwen2-vl", False, False, True),
        ("qwen2-vl", False, True, False),
        ("qwen2-vl", True, False, False),
        ("llava", False, False, False),
    ],
)
def test_only_new_tokens_without_positions_lack_the_offset(name, is_whole, has_positions, lacks):
    talk = Talk(name)
    ids, call, cached = turn_after(talk, [5, 9], [-1, 7], generation_config=transformers.GenerationConfig())
    call["position_ids"] = torch.arange(cached, ids.shape[1]).expand(3, 1, -1) if has_positions else None
    given = ids if is_whole else ids[:, cached:]
    assert lacks_the_offset_of_the_cache(talk.model, given, call) is lacks


@since("5.23.0")
@pytest.mark.parametrize(("axes", "is_misread"), [(None, True), ((2,), True), ((1, 1), True), ((2, 1), False)])
def test_a_new_picture_needs_positions_on_several_axes(axes, is_misread):
    talk = Talk("qwen2-vl")
    ids, call, cached = turn_after(talk, [5], [-1, 7])
    call["position_ids"] = axes and torch.arange(ids.shape[1]).expand(*axes, -1)
    assert misreads_the_turn(talk.model, ids, call, None, cached) is is_misread


def test_cross_attention_never_sees_a_picture_after_the_cache():
    talk = Talk("mllama")
    ids, call, cached = turn_after(talk, [5, 9], [-1, 7])
    assert misreads_the_turn(talk.model, ids, call, None, cached)


@pytest.mark.skipif(not within("5.0.0", "5.18.0"), reason="only there does the forward pass get all the pictures")
@models("idefics3")
@pytest.mark.parametrize("first", [[5, 9], [5, -1, 9]])
@pytest.mark.parametrize("patches", [[], ["picture-history"]])
def test_a_model_that_takes_an_earlier_picture_for_the_new_one(name, first, patches):
    genfix.apply(patches)
    talk = Talk(name)
    cache, said = talk.cache_of(first), predictions(talk.model)
    assert [fails(talk.check, [*first, -2, 7], **cache)] == said


@pytest.mark.skipif(not within("5.0.0", "5.23.0"), reason="only there must the prompt be read again")
@pytest.mark.parametrize("is_a_subclass", [False, True])
def test_a_cache_of_the_users_class_cannot_be_read_again_for_a_picture_that_attends_both_ways(is_a_subclass):
    genfix.apply("picture-after-cache")
    talk = Talk("gemma3")
    cache, said = talk.cache_of([5, 9]), predictions(talk.model)
    if is_a_subclass:
        as_subclass(cache[CACHE])
    assert [fails(talk.check, [5, 9, -1, 7], **cache)] == said == [is_a_subclass]

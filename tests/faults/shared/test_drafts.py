"""Drafts need a token that is not cached."""

import pytest
import torch
import transformers

from genfix.support.cache.empty_slots import drafts_misread_a_static_cache
from genfix.support.drafts import has_draft_fault
from tests.faults.caches.calls import CACHE, LONG, SHORT, model_of
from tests.faults.caches.loops import as_in_a_call_with, cache_of_ones, left_by_generate, loop_call, with_a_soft_prompt
from tests.support import SCORED, since, within
from tools.search.models.toys import toy


@pytest.mark.parametrize(("cached", "length", "is_wrong"), [(3, 3, True), (3, 4, not within("4.41.0")), (0, 0, False)])
def test_the_length_of_a_cache_of_tuples(cached, length, is_wrong):
    states = torch.zeros(1, 2, cached, 8)
    call = {"past_key_values": ((states, states),) if cached else None, "attention_mask": torch.ones(1, length)}
    ids, config = torch.ones(1, length).long(), transformers.GenerationConfig()
    assert has_draft_fault(model_of("llama"), ids, call, config, None) is is_wrong


@since("4.57.0")
def test_a_cache_of_the_whole_prompt_is_a_fault_unless_it_will_be_cropped():
    model, ids, config = model_of("llama"), torch.tensor([LONG]), transformers.GenerationConfig()
    call = {CACHE: model.generate(ids, max_new_tokens=1, **SCORED)[CACHE], "attention_mask": torch.ones_like(ids)}
    assert has_draft_fault(model, ids, call, config, None)
    assert not has_draft_fault(model, ids, call, config, None, crop_is_pending=True)


@pytest.mark.skipif(not within("4.57.0", "5.3.0"), reason="elsewhere the crop has come first, or drafts are embedded")
def test_a_cache_is_not_cropped_beside_embeddings_that_no_draft_can_follow():
    model, ids, config = model_of("llama"), torch.tensor([LONG]), transformers.GenerationConfig()
    call = {CACHE: model.generate(ids, max_new_tokens=1, **SCORED)[CACHE], "attention_mask": torch.ones_like(ids)}
    call["inputs_embeds"] = model.get_input_embeddings()(ids)
    assert has_draft_fault(model, ids[:, :0], call, config, None, crop_is_pending=True)


@pytest.mark.skipif(not within("5.26.0"), reason="earlier, `recurrent-turn` decodes without the drafts")
def test_zamba_2_scores_a_draft_unlike_a_lone_token():
    ids, config = torch.tensor([LONG]), transformers.GenerationConfig()
    assert has_draft_fault(toy("zamba2"), ids, {}, config, None)
    assert not has_draft_fault(toy("bamba"), ids, {}, config, None)


@since("5.27.0")
def test_a_static_layer_with_a_state_and_a_window_is_a_second_fault():
    model = toy("inkling_text as CAUSAL_LM")
    model.config._attn_implementation = "eager"
    assert drafts_misread_a_static_cache(model, transformers.StaticCache(model.config, max_cache_len=20))
    assert not drafts_misread_a_static_cache(model, transformers.DynamicCache(config=model.config))


def is_wrong_with(model, length, call, *patches, assistant=None, **flags):
    ids = torch.tensor([LONG])[:, :length]
    with as_in_a_call_with(*patches):
        return has_draft_fault(model, ids, call, call["generation_config"], assistant, **flags)


def test_a_recurrent_model_keeps_rejected_drafts_unless_it_decodes_without_them():
    assert is_wrong_with(toy("jamba"), 4, loop_call())
    assert not is_wrong_with(toy("jamba"), 4, loop_call(), "recurrent-turn")


@pytest.mark.skipif(not within("4.49.0", "5.26.0"), reason="later, Zamba 2 keeps its drafts")
def test_zamba_2_has_no_fault_where_it_decodes_without_the_drafts():
    assert not is_wrong_with(toy("zamba2"), 4, loop_call(), "recurrent-turn")


@since("4.55.4")
def test_a_hybrid_with_no_recurrent_layer_needs_no_patch_for_drafts():
    assert not is_wrong_with(toy("granitemoehybrid dense"), 4, loop_call())


@since("4.49.0")
@pytest.mark.parametrize(("cached", "is_wrong"), [(LONG[:3], False), (SHORT[:3], True)])
def test_a_recurrent_state_must_be_that_of_the_first_ids(cached, is_wrong):
    call = loop_call(left_by_generate(toy("jamba"), cached), 5)
    assert is_wrong_with(toy("jamba"), 5, call, "recurrent-turn") is is_wrong


@since("4.41.0")
@pytest.mark.parametrize(("cached", "masked", "is_wrong"), [(3, 4, False), (3, 7, True), (5, 4, True)])
def test_drafts_need_the_whole_prompt_beside_a_shorter_cache(cached, masked, is_wrong):
    assert is_wrong_with(toy("llama"), 4, loop_call(cache_of_ones(cached), masked)) is is_wrong
    assert not is_wrong_with(toy("bart"), 4, loop_call(cache_of_ones(cached), masked))


def test_a_decoder_that_takes_one_token_at_a_time_misreads_every_draft():
    model = toy("bart")
    model.config.model_type = "fsmt"
    assert is_wrong_with(model, 1, loop_call())


@pytest.mark.skipif(not within("4.44.0", "4.48.0"), reason="only there can a patch give Gemma 2 its window")
@pytest.mark.parametrize(
    ("is_dynamic", "patches", "max_length", "is_wrong"),
    [
        (True, ["sliding-window-mask"], 7, False),
        (False, ["sliding-window-mask"], 7, True),
        (True, [], 7, True),
        (True, [], 6, False),
    ],
)
def test_drafts_past_gemma_2s_window_need_a_dynamic_cache_and_its_mask(is_dynamic, patches, max_length, is_wrong):
    call = loop_call(transformers.DynamicCache() if is_dynamic else None, 4, {"max_length": max_length})
    assert is_wrong_with(model_of("gemma2", sliding_window=6), 4, call, *patches) is is_wrong


@pytest.mark.skipif(not within("4.54.0", "5.4.0"), reason="only there does LFM2 misplace its first steps")
@pytest.mark.parametrize(
    ("cached", "length", "new", "is_wrong"),
    [(1, 2, 5, True), (1, 3, 5, False), (2, 3, 5, False), (0, 1, 2, True), (0, 1, 1, False), (0, 2, 2, False)],
)
def test_lfm2_misplaces_a_lone_token_before_its_convolution_is_full(cached, length, new, is_wrong):
    model = toy("lfm2")
    call = loop_call(left_by_generate(model, LONG[:cached]) if cached else None, length, {"max_length": length + new})
    assert is_wrong_with(model, length, call, "recurrent-turn") is is_wrong


@pytest.mark.parametrize(
    ("id_count", "has_an_assistant", "patches", "is_wrong"),
    [
        (0, False, [], False),
        (0, True, ["embeds-drafts"], True),
        (4, False, [], True),
        (4, True, ["embeds-drafts"], False),
        (3, False, ["embeds-drafts"], True),
    ],
)
def test_drafts_from_ids_need_one_for_each_embedding(id_count, has_an_assistant, patches, is_wrong):
    call, assistant = loop_call(inputs_embeds=torch.zeros(1, 4, 16)), toy("llama") if has_an_assistant else None
    assert is_wrong_with(toy("llama"), id_count, call, *patches, assistant=assistant) is is_wrong


@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="5.x reads the embeddings beside a cache, and not the ids")
@pytest.mark.parametrize(
    ("cached", "shift", "patches", "is_wrong"),
    [(4, 0, ["reused-cache"], False), (4, 0, [], True), (2, 0, [], False), (2, 1, [], True)],
)
def test_embeddings_beside_a_cache_must_be_those_of_uncached_ids(cached, shift, patches, is_wrong):
    model = toy("llama")
    embeds = model.get_input_embeddings()(torch.tensor([LONG[:4]])) + shift
    call = loop_call(left_by_generate(model, LONG[:cached]), 4, inputs_embeds=embeds)
    assert is_wrong_with(model, 4, call, "embeds-drafts", *patches, crop_is_pending=True) is is_wrong


@since("4.49.0")
@pytest.mark.parametrize("name", ["paligemma", "mllama"])
def test_a_model_whose_first_pass_must_not_see_a_draft_needs_it_left_out(name):
    assert is_wrong_with(toy(name), 4, loop_call())
    assert not is_wrong_with(toy(name), 4, loop_call(), "embeds-drafts")


@since("4.51.0")
@pytest.mark.parametrize(
    ("name", "has_an_assistant", "size", "is_wrong"),
    [
        ("paligemma", True, 2, not within("5.0.0")),
        ("paligemma", False, 2, False),
        ("paligemma", True, None, False),
        ("llama", True, 2, False),
    ],
)
def test_an_assistants_chunks_beside_a_prompt_that_attends_both_ways(name, has_an_assistant, size, is_wrong):
    call, assistant = loop_call(options={"prefill_chunk_size": size}), toy(name) if has_an_assistant else None
    assert is_wrong_with(toy(name), 4, call, "embeds-drafts", assistant=assistant) is is_wrong


@since("4.57.0")
@pytest.mark.parametrize(
    ("name", "length", "is_wrong"), [("mistral", 5, False), ("mistral", 6, True), ("mllama", 5, True)]
)
def test_a_full_window_or_a_layer_for_pictures_gives_no_token_back(name, length, is_wrong):
    call = loop_call(left_by_generate(toy(name), LONG[:length]), length)
    assert is_wrong_with(toy(name), length, call, "embeds-drafts", crop_is_pending=True) is is_wrong


@since("4.49.0")
def test_drafts_beside_a_soft_prompt_are_a_fault():
    assert is_wrong_with(with_a_soft_prompt("llama"), 4, loop_call())

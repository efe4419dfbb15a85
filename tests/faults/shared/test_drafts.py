"""Drafts need a token that is not cached."""

import pytest
import torch
import transformers

from genfix.support.cache.empty_slots import drafts_misread_a_static_cache
from genfix.support.drafts import has_draft_fault
from tests.faults.caches.calls import CACHE, LONG, model_of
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

"""Which calls would be wrong for a cause that no patch of a logits processor corrects."""

import pytest
import torch
import transformers

from genfix.support.prompt_faults import call_has_a_second_fault, has_a_fault_of_its_own
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.support import SCORED, since
from tools.search.models.toys import toy


def has_a_fault(model, ids, model_kwargs, negative_mask=None, **options):
    call = {
        "encoder_input_ids": torch.tensor([ids]),
        "model_kwargs": {"attention_mask": torch.ones(1, len(ids)), **model_kwargs},
        "generation_config": transformers.GenerationConfig(max_length=20, use_cache=True, **options),
        "negative_prompt_attention_mask": negative_mask,
    }
    return call_has_a_second_fault(model, call)


@pytest.mark.parametrize(("count", "is_wrong"), [(1, False), (3, True), (5, True), (6, False)])
def test_ids_beside_a_cache_of_five_tokens(count, is_wrong):
    """Stock takes a lone id for a new token. Others must go on past the cache."""
    model = model_of("llama")
    cache = model.generate(torch.tensor([LONG[:5]]), max_new_tokens=1, **SCORED)[CACHE]
    assert has_a_fault(model, LONG[:count], {CACHE: cache}) is is_wrong


@since("4.49.0")
@pytest.mark.parametrize(("mask", "is_wrong"), [([[0, 1, 1], [0, 1, 1]], False), ([[0, 1, 1], [1, 1, 1]], True)])
def test_a_negative_prompt_that_attends_both_ways_sees_its_padding(mask, is_wrong):
    assert has_a_fault(toy("paligemma"), [5, 9], {}, torch.tensor(mask), guidance_scale=2.0) is is_wrong


@pytest.mark.parametrize(("scale", "is_wrong"), [(None, False), (1, False), (2, True)])
def test_guidance_overwrites_the_state_of_recurrent_gemma(scale, is_wrong):
    config = transformers.GenerationConfig(guidance_scale=scale)
    assert has_a_fault_of_its_own(toy("recurrent_gemma as CAUSAL_LM"), {}, config) is is_wrong


def test_switch_transformers_has_a_fault_where_its_first_token_depends_on_later_ones():
    model, source = toy("switch_transformers as SEQ_TO_SEQ_CAUSAL_LM"), torch.tensor([[5, 12]])

    def first_logits(*written):
        return model(source, decoder_input_ids=torch.tensor([[1, *written]]), use_cache=False).logits[0, 0]

    is_causal = all(torch.allclose(first_logits(), first_logits(token, 40), atol=1e-4) for token in range(3, 64))
    assert has_a_fault_of_its_own(model, {}, transformers.GenerationConfig()) is not is_causal

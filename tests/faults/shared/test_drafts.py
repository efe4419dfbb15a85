"""Drafts need a token that is not cached."""

import pytest
import torch
import transformers

from genfix.support.drafts import has_draft_fault
from tests.faults.caches.calls import model_of


@pytest.mark.parametrize(("cached", "length", "is_wrong"), [(3, 3, True), (3, 4, False), (0, 0, False)])
def test_the_length_of_a_cache_of_tuples(cached, length, is_wrong):
    states = torch.zeros(1, 2, cached, 8)
    call = {"past_key_values": ((states, states),) if cached else None, "attention_mask": torch.ones(1, length)}
    ids, config = torch.ones(1, length).long(), transformers.GenerationConfig()
    assert has_draft_fault(model_of("llama"), ids, call, config, None) is is_wrong

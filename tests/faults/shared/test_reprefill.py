"""A prompt that is read again gets the positions of a first reading."""

import pytest
import torch
import transformers

from genfix.support.cache import reprefill
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.pictures import FIRST, families
from tests.support import since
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

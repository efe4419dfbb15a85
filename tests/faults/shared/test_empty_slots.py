"""When drafts would make a model attend to the empty slots of a static cache."""

import pytest
import torch
import transformers

from genfix.support.cache.empty_slots import decoder_to_mask, drafts_misread_a_static_cache, layer_with_empty_slots
from tests.faults.caches.loops import as_in_a_call_with
from tests.support import since
from tools.search.models.toys import toy

pytestmark = since("5.24.0")


@pytest.mark.parametrize("wrapper", ["the user's", "compiled"])
def test_a_decoder_is_not_hooked_behind_other_code(wrapper):
    model = toy("llama")
    assert decoder_to_mask(model) is model.model
    if wrapper == "compiled":
        model.forward = torch.compile(model.forward, backend="eager")
    else:
        model.model.forward = lambda **inputs: type(model.model).forward(model.model, **inputs)
    assert decoder_to_mask(model) is None


@pytest.mark.parametrize(
    ("attention", "patches", "is_compiled", "is_wrong"),
    [
        ("sdpa", ["static-cache-drafts"], False, False),
        ("sdpa", ["static-cache-drafts"], True, True),
        ("sdpa", [], False, True),
        ("eager", [], False, False),
    ],
)
def test_empty_slots_are_seen_unless_a_mask_hides_them(attention, patches, is_compiled, is_wrong):
    model = toy("lfm2", attention=attention)
    if is_compiled:
        model.forward = torch.compile(model.forward, backend="eager")
    with as_in_a_call_with(*patches):
        assert drafts_misread_a_static_cache(model, transformers.StaticCache(model.config, 20)) is is_wrong


def test_a_window_is_not_taken_for_the_layer_with_empty_slots():
    model = toy("lfm2", attention="sdpa")
    cache = transformers.StaticCache(model.config, 20)
    full = cache.layers[1]
    cache.layers.insert(0, transformers.StaticCache(toy("mistral").config, 20).layers[0])
    assert layer_with_empty_slots(model, cache) is full


def test_a_model_with_no_recurrent_layer_keeps_its_mask():
    model = toy("llama", attention="sdpa")
    assert layer_with_empty_slots(model, transformers.StaticCache(model.config, 20)) is None

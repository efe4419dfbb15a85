"""What a model's config and wrappers say about its limits."""

import pytest
import torch
import transformers

from genfix.support.model_state import is_compiled, needs_a_hybrid_cache, position_count
from tests.faults.caches.calls import model_of
from tests.support import needs_torch_2


@pytest.mark.parametrize(("stated", "count"), [(1, 1), (0, None), (-1, None), (None, None)])
def test_a_model_without_a_limit_has_no_count_of_positions(stated, count):
    assert position_count(transformers.PretrainedConfig(max_position_embeddings=stated)) == count
    assert position_count(transformers.PretrainedConfig(max_target_positions=stated)) == count


@pytest.mark.parametrize(
    ("changes", "length", "needs_one"),
    [
        ({}, 5, True),
        ({}, 4, False),
        ({"sliding_window": None}, 5, False),
        ({"cache_implementation": None}, 5, False),
        ({"layer_types": ["sliding_attention"] * 2}, 5, False),
    ],
)
def test_only_a_hybrid_cache_applies_the_window_of_a_model_without_layer_types(changes, length, needs_one):
    model = model_of("llama")
    vars(model.config).update({"cache_implementation": "hybrid", "sliding_window": 4, **changes})
    assert needs_a_hybrid_cache(model, length) is needs_one


@needs_torch_2
@pytest.mark.parametrize("is_the_decoder", [False, True])
@pytest.mark.parametrize("is_in_place", [False, True])
def test_each_way_to_compile_a_model_shows(is_the_decoder, is_in_place):
    model = model_of("llama")
    assert not is_compiled(model)
    part = model.base_model if is_the_decoder else model
    if is_in_place:
        part.compile(backend="eager")
    else:
        part.forward = torch.compile(part.forward, backend="eager")
    assert is_compiled(model)

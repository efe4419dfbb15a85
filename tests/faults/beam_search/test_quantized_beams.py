import pytest
import torch
import transformers

from genfix import toys
from genfix.toys.caches import PROMPT, cache_name, lossless_quantized_cache
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    hits_of,
    mends,
    needs,
    since,
    within,
)

PATCH = "quantized-beams"
pytestmark = since("4.42.0")


def scores(residual_length=None, layers=2, **options):
    model = toys.random_model("llama", eos=None, layers=layers)
    model.config._attn_implementation = "sdpa"  # On 4.54 and 4.55, any mask has the wrong size for this cache.
    cache = {cache_name(model): lossless_quantized_cache(layers, residual_length)} if residual_length else {}
    inputs = toys.batch(model, PROMPT, PROMPT[::-1])
    return torch.stack(model.generate(**inputs, **cache, max_new_tokens=12, **options, **SCORED).scores)


def test_near_miss_one_beam():
    assert_stands_aside(lambda: scores(2), PATCH)


def test_near_miss_the_default_cache():
    assert_stands_aside(lambda: scores(num_beams=3), PATCH)


@pytest.mark.parametrize(("residual_length", "layers"), [(2, 2), (4, 2), (2, 1)])
@mends(PATCH)
def test_each_beam_has_the_scores_of_the_default_cache(residual_length, layers):
    close(scores(residual_length, layers, num_beams=3), scores(None, layers, num_beams=3))


@pytest.mark.skipif(not within("4.57.0"), reason="the cache has no quantized layers to reorder")
@pytest.mark.parametrize(("second", "is_taken_over"), [("filled", True), ("empty", True), ("plain", False)])
def test_only_a_cache_whose_layers_are_all_quantized_is_reordered_by_the_patch(second, is_taken_over):
    cache, states = lossless_quantized_cache(2, residual_length=4), torch.arange(2.0).view(2, 1, 1, 1)
    if second == "plain":
        cache.layers[1] = transformers.cache_utils.DynamicLayer()
    for layer in range(1 if second == "empty" else 2):
        for _ in range(2):
            cache.update(states, states, layer)
    assert hits_of(PATCH, lambda: cache.reorder_cache(torch.tensor([1, 0]))) == (is_taken_over and needs(PATCH))

import pytest
import torch
import transformers

import genfix
from tests.faults.caches.calls import CACHE, LONG, assert_as_in_one_pass, model_of
from tests.support import assert_stands_aside, mends, within

PATCH = "static-cache-arguments"
SIZES = {"max_batch_size": 1, "max_cache_len": 40}
pytestmark = pytest.mark.skipif(not within("4.53.0", "4.56.0"), reason="other releases have other arguments")
has_the_fault = pytest.mark.skipif(not within("4.54.0"), reason="stock takes these arguments")


def test_near_miss_keywords():
    config = model_of("llama").config
    assert_stands_aside(lambda: transformers.StaticCache(config=config, **SIZES).key_cache[0], PATCH)


def test_near_miss_a_hybrid_caches_config_by_position():
    config = model_of("gemma2").config
    assert_stands_aside(lambda: transformers.HybridCache(config, **SIZES).key_cache[0], PATCH)


@has_the_fault
@pytest.mark.parametrize(
    ("args", "options"),
    [
        ((40,), {}),
        ((40, False), {}),
        ((40,), SIZES),
        ((1, 40, "cpu", torch.float32, "cpu"), {}),
        ((1, 40, "cpu", torch.float32, None, None), {}),
    ],
)
def test_near_miss_arguments_with_another_reading_still_raise(args, options):
    genfix.apply(PATCH)
    with pytest.raises(TypeError, match="layer_classes"):
        transformers.StaticCache(model_of("llama").config, *args, **options)


@pytest.mark.parametrize(
    ("kind", "family"), [("StaticCache", "llama"), ("SlidingWindowCache", "mistral"), ("HybridCache", "gemma2")]
)
@pytest.mark.parametrize(
    ("args", "options"),
    [((1,), {"max_cache_len": 40}), ((1, 40), {}), ((1, 40, "cpu", torch.float32, None), {})],
)
@mends(PATCH)
def test_a_cache_that_is_made_by_position_changes_only_the_speed(kind, family, args, options):
    model = model_of(family, **({} if family == "llama" else {"sliding_window": 32}))
    cache = getattr(transformers, kind)(model.config, *args, **options)
    assert_as_in_one_pass(model, LONG, cache_implementation=None, **{CACHE: cache})


@mends(PATCH)
def test_a_subclass_that_hands_on_its_arguments():
    class Own(transformers.StaticCache):
        def __init__(self, config, rows):
            super().__init__(config, rows, 8, "meta", torch.float16)

    keys = Own(model_of("llama").config, 3).key_cache[0]
    assert (keys.shape[0], keys.shape[2], keys.device.type, keys.dtype) == (3, 8, "meta", torch.float16)


@mends(PATCH)
def test_only_the_config_by_position():
    model = model_of("llama")
    assert_as_in_one_pass(model, LONG, **{CACHE: transformers.StaticCache(model.config, **SIZES)})

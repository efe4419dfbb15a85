import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys.caches import PROMPT, cache_name, cache_of, lossless_quantized_cache
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    fails,
    hits_of,
    mends,
    since,
    within,
)

PATCH = "cache-switched-off"
pytestmark = since("4.49.0")


def scores(model, steps=4, **options):
    return torch.stack(model.generate(**toys.batch(model, PROMPT), max_new_tokens=steps, **options, **SCORED).scores)


def test_near_miss_no_cache_is_passed():
    assert_stands_aside(lambda: scores(toys.random_model("llama"), use_cache=False), PATCH)


def test_near_miss_one_step():
    model = toys.random_model("llama")
    name = cache_name(model)
    assert_stands_aside(lambda: scores(model, 1, use_cache=False, **{name: transformers.DynamicCache()}), PATCH)


def test_near_miss_a_model_without_rotary_positions_may_ignore_the_cache():
    model = toys.random_model("gpt2")
    call = {"use_cache": False, cache_name(model): transformers.DynamicCache()}
    assert not hits_of(PATCH, lambda: fails(scores, model, **call))


@mends(PATCH)
def test_a_cached_prefix_is_right_on_a_checkpoint_that_has_use_cache_off():
    model = toys.random_model("llama", eos=None, layers=2)
    model.generation_config.use_cache = False
    close(scores(model, **cache_of(model, PROMPT[:4])), scores(model))
    assert model.generation_config.use_cache is False


def test_near_miss_gradient_checkpointing_drops_the_cache():
    model = toys.random_model("llama").train()
    model.gradient_checkpointing_enable()
    name = cache_name(model)
    assert not hits_of(PATCH, lambda: fails(scores, model, use_cache=False, **{name: transformers.DynamicCache()}))


def test_near_miss_only_the_new_tokens():
    model = toys.random_model("llama")
    inputs = toys.batch(model, PROMPT) | {"input_ids": torch.tensor([PROMPT[3:]]), **cache_of(model, PROMPT[:3])}
    assert not hits_of(PATCH, lambda: fails(model.generate, **inputs, use_cache=False, max_new_tokens=3))


@pytest.mark.skipif(within("5.0.0"), reason="5.x does not raise there")
def test_stocks_error_stays_where_the_whole_prompt_is_cached():
    model = toys.random_model("llama")
    with genfix.patched(skip=["reused-cache"]), pytest.raises((IndexError, RuntimeError)):
        scores(model, **cache_of(model, PROMPT), use_cache=False)


@pytest.mark.skipif(within("4.54.0", "4.56.0"), reason="a quantized cache raises on a mask there, with use_cache too")
@mends(PATCH)
def test_a_quantized_cache():
    model = toys.random_model("llama", eos=None, layers=2)
    close(
        scores(model, use_cache=False, **{cache_name(model): lossless_quantized_cache(2, residual_length=3)}),
        scores(model),
    )

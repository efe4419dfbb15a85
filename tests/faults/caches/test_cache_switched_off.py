import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys.caches import PROMPT, cache_name, cache_of, lossless_quantized_cache, without_compilation
from tests.faults.caches.loops import with_a_soft_prompt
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
from tools.search.models.toys import toy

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


def is_switched_on(model, cache, **call):
    inputs = {**toys.batch(model, PROMPT), cache_name(model): cache, "use_cache": False, "max_new_tokens": 3, **call}
    return bool(hits_of(PATCH, lambda: fails(model.generate, **inputs)))


def filled(model, count):
    return cache_of(model, PROMPT[:count])[cache_name(model)] if count else transformers.DynamicCache()


@pytest.mark.parametrize(
    ("cached", "call", "is_on"),
    [
        (0, {"max_new_tokens": 2}, True),
        (0, {"max_new_tokens": None, "max_length": 12}, True),
        (3, {"max_new_tokens": None, "max_length": 12}, False),
        (8, {}, True),
        (9, {}, False),
        (3, {"position_ids": torch.arange(9)[None]}, True),
        (1, {"position_ids": torch.arange(1, 10)[None]}, False),
        pytest.param(0, {"prefill_chunk_size": 3}, False, marks=since("4.51.0")),
    ],
)
def test_the_cache_is_used_only_if_the_ids_are_known_to_be_the_whole_prompt_in_one_pass(cached, call, is_on):
    model = without_compilation(toys.random_model("llama"))
    assert is_switched_on(model, filled(model, cached), **call) is is_on


@mends(PATCH)
def test_a_model_in_training_keeps_its_cache_without_gradient_checkpointing():
    model = toys.random_model("llama", eos=None, layers=2).train()
    close(scores(model, use_cache=False, **cache_of(model, PROMPT[:4])), scores(model))


@pytest.mark.parametrize(("cached", "is_on"), [(0, True), (3, False)])
def test_a_filled_cache_beside_a_soft_prompt_is_left_to_stock(cached, is_on):
    assert is_switched_on(with_a_soft_prompt("llama"), filled(toy("llama"), cached)) is is_on


def test_near_miss_an_encoder_decoder_with_rotary_positions():
    model = toys.random_model("t5")
    model.config.rope_theta = 10000.0
    assert not is_switched_on(model, transformers.DynamicCache())


@pytest.mark.skipif(within("4.54.0", "4.56.0"), reason="a quantized cache raises on a mask there, with use_cache too")
@pytest.mark.parametrize(("name", "is_on"), [("opt as CAUSAL_LM", True), ("bloom as CAUSAL_LM", False)])
def test_a_quantized_cache_without_rotary_positions_is_used_if_the_attention_says_that_it_is_causal(name, is_on):
    assert is_switched_on(toy(name), lossless_quantized_cache(2, residual_length=3)) is is_on

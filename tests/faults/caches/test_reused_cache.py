import copy

import pytest
import torch

import genfix
from genfix.verify import toys
from tests.faults.caches.calls import CACHE, LONG, STEPS, assert_as_without_a_cache, cache_of, generate, model_of
from tests.support import SCORED, assert_same_as_stock, mends, since, within

PATCH = "reused-cache"
pytestmark = since("4.42.0")


@pytest.fixture(scope="module")
def model():
    return model_of("llama")


@pytest.mark.parametrize("options", [["prefix"], ["prefix", "padded"], ["beams"], ["samples"], ["assistant"]])
def test_near_miss_a_cache_that_stock_can_use(model, options):
    assert_same_as_stock(lambda: generate(model, *options)[1], PATCH)


def test_near_miss_a_cache_whose_rows_the_caller_has_repeated(model):
    def run():
        cache = cache_of(model, toys.batch(model, LONG, LONG), 5)
        return generate(model, "samples", **{CACHE: cache})[1]

    assert_same_as_stock(run, PATCH)


@since("5.3.0")
@pytest.mark.parametrize("cached", [5, 7])
def test_near_miss_only_the_new_tokens_with_a_mask_over_all(model, cached):
    inputs = toys.batch(model, LONG)
    new = {**inputs, "input_ids": inputs["input_ids"][:, cached:], "max_new_tokens": 3, **SCORED}
    assert_same_as_stock(lambda: model.generate(**new, **{CACHE: cache_of(model, inputs, cached)}), PATCH)


def test_near_miss_one_cached_row_for_two_inputs_still_raises(model):
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):  # Padding would have moved the cached tokens.
        generate(model, "padded", "beams", **{CACHE: cache_of(model, toys.batch(model, LONG), 5)})


@pytest.mark.parametrize("kind", ["llama", pytest.param("gpt2", marks=since("4.53.0"))])
@pytest.mark.parametrize(
    "options",
    [
        "prefix beams",
        "prefix samples",
        "prefix beams padded",
        "whole",
        "whole padded samples",
        "whole beams",
        pytest.param("whole embeds", marks=since("4.49.0")),
    ],
)
@mends(PATCH)
def test_the_scores_are_those_of_each_row_alone(kind, options):
    assert_as_without_a_cache(model_of(kind), *options.split())


@since("4.46.0")
@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
@pytest.mark.parametrize("cached", ["prefix", "whole"])
def test_drafts(model, drafter, cached):
    faulty = cached == "whole" or within("5.3.0")
    mends(PATCH, faulty=faulty, helped_by=["assisted-stop"])(assert_as_without_a_cache)(model, drafter, cached)


@pytest.mark.skipif(within("4.57.0"), reason="group beam search has left the library")
@mends(PATCH)
def test_groups_of_beams(model):
    groups = {"num_beam_groups": 2, "diversity_penalty": 1.0}
    cached, plain = (generate(model, "beams", *option, **groups)[1].sequences for option in (["prefix"], []))
    assert torch.equal(cached, plain)


@mends(PATCH)
def test_the_callers_cache_is_filled_and_serves_the_next_turn(model):
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    turn = [*generate(model, **{CACHE: cache})[1].sequences[0].tolist(), 8, 13]
    assert cache.get_seq_length() == len(LONG) + STEPS - 1
    inputs = {**toys.batch(model, turn), "max_new_tokens": 4}
    assert torch.equal(model.generate(**inputs, **{CACHE: cache}), model.generate(**inputs, use_cache=False))


@since("5.3.0")
@pytest.mark.parametrize(("kind", "prompt"), [("mistral", LONG), ("llama", LONG[:-2])])
@mends(PATCH)
def test_a_cache_that_leaves_no_token_to_read_is_refused_and_unchanged(kind, prompt):
    model = model_of(kind)
    cache = cache_of(model, toys.batch(model, LONG), len(LONG))
    before = copy.deepcopy(cache)
    with pytest.raises(ValueError, match=f"the cache holds 10 tokens and the prompt has {len(prompt)}"):
        model.generate(**toys.batch(model, prompt), **{CACHE: cache}, max_new_tokens=2)
    assert torch.equal(cache.layers[0].keys, before.layers[0].keys)


@since("4.44.0")  # Gemma 2 takes no DynamicCache before.
@mends(PATCH)
def test_gemma_2_within_its_window():
    assert_as_without_a_cache(model_of("gemma2", sliding_window=32), "prefix", "beams", "padded")


@since("4.44.0")
@pytest.mark.skipif(within("4.53.0"), reason="Gemma 2 keeps its window with any cache")
def test_gemma_2_past_its_window_still_raises():
    genfix.apply(PATCH)
    with pytest.raises(RuntimeError):
        generate(model_of("gemma2"), "prefix", "beams")


@since("5.3.0")
def test_chunks_do_not_hide_that_a_full_window_has_no_token_to_give_back():
    genfix.apply()
    with pytest.raises(ValueError, match="cannot give one back"):
        generate(model_of("mistral"), "whole", "chunks", "beams")

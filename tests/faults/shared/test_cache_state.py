"""The lengths that are read from each kind of cache."""

import pytest
import torch
import transformers

from genfix.support.cache.cache_state import (
    cache_batch_size,
    chunked_prefill_overwrites,
    has_dropped_tokens,
    is_miscounted,
    layer_tensors,
    legacy_cached_length,
    tokens_in_a_hybrid_cache,
)
from tests.faults.caches.calls import CACHE, LONG, model_of
from tests.faults.caches.loops import left_by_generate
from tests.support import SCORED, within

STATES = torch.zeros(1, 2, 5, 8)


@pytest.mark.parametrize(
    "layer",
    [(STATES, STATES), (torch.zeros(2, 8, 5), torch.zeros(2, 5, 8)), torch.zeros(1, 5, 16), torch.stack([STATES] * 2)],
    ids=["Llama", "Bloom", "GPTBigCode", "CTRL"],
)
def test_the_length_of_a_cache_of_tuples(layer):
    assert legacy_cached_length((layer, layer)) == 5


@pytest.mark.skipif(not within("4.45.0", "4.53.0"), reason="Gemma 2 has another cache on other releases")
@pytest.mark.skipif(within("4.48.0", "4.48.2"), reason="Gemma 2 cannot pass its window")
def test_a_hybrid_cache_is_counted_past_its_window():
    model = model_of("gemma2", sliding_window=4)
    ends = {"max_new_tokens": 20, "eos_token_id": list(range(model.config.vocab_size))}
    assert tokens_in_a_hybrid_cache(model.generate(torch.tensor([LONG[:6]]), **ends, **SCORED)[CACHE]) == 6


def test_chunks_never_overwrite_a_dynamic_cache():
    assert not chunked_prefill_overwrites(model_of("llama"), transformers.DynamicCache())


@pytest.mark.skipif(not within("4.56.0"), reason="the attribute is transformers' own on earlier releases")
def test_a_list_that_the_user_has_put_on_a_cache_is_not_taken_for_its_keys():
    cache = transformers.DynamicCache()
    cache.update(STATES, STATES, 0)
    cache.key_cache = []
    assert cache_batch_size(cache) == 1


@pytest.mark.parametrize("cache", [(), (None,), ((),), ((torch.zeros(2, 5),) * 2,)])
def test_tuples_that_hold_no_keys(cache):
    assert legacy_cached_length(cache) == 0


def test_a_layer_that_has_given_all_its_tokens_back_holds_no_keys():
    cache = transformers.DynamicCache()
    cache.update(STATES, STATES, 0)
    cache.update(STATES[:, :, :0], STATES[:, :, :0], 1)
    assert [keys is None for keys in layer_tensors(cache, "keys")] == [False, True]
    assert [has_dropped_tokens(cache, cached) for cached in (5, 6)] == [False, True]


@pytest.mark.skipif(not within("4.49.0", "4.53.0"), reason="Gemma 2 has another cache on other releases")
@pytest.mark.parametrize(("cached", "length", "is_wrong"), [(6, 5, True), (6, 4, False), (6, 7, False), (4, 5, False)])
def test_a_hybrid_cache_miscounts_a_prompt_that_is_one_longer_than_its_window(cached, length, is_wrong):
    assert bool(is_miscounted(left_by_generate(model_of("gemma2"), LONG[:cached]), length)) is is_wrong


def test_another_cache_never_miscounts():
    assert not is_miscounted(None, 5)

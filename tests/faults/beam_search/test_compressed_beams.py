import pickle

import pytest
import torch
import transformers

import genfix
from genfix.toys.caches import compressed_config, seeded
from tests.faults.caches.calls import LONG, assert_as_in_one_pass, generate, model_of
from tests.support import assert_same_as_stock, assert_stands_aside, close, mends, since, within

PATCH = "compressed-beams"
pytestmark = since("5.8.1")
in_range = pytest.mark.skipif(within("5.23.0"), reason="upstream has fixed it, and later renames the layers")
BEAMS = {"num_beams": 4, "num_return_sequences": 4}
ROWS = [list(range(first, first + 7)) for first in (5, 12, 19)]
STATES = ("buffer_kv", "buffer_gate", "compressed_kv", "overlap_kv", "overlap_gate")


def filled_cache(model, rows):
    return model(torch.tensor(rows), past_key_values=transformers.DynamicCache(config=model.config)).past_key_values


def change_each_state(cache, change):
    for by_part in (getattr(layer, name, {}) for layer in cache.layers for name in STATES):
        by_part.update({part: change(state) for part, state in by_part.items() if state is not None})


def test_near_miss_the_beams_of_another_model():
    assert_stands_aside(lambda: generate(model_of("llama"), "beams")[1].scores, PATCH)


@pytest.mark.parametrize("options", [{}, {**BEAMS, "use_cache": False}])
def test_near_miss_one_beam_or_no_cache(options):
    assert_stands_aside(lambda: assert_as_in_one_pass(seeded(compressed_config()), LONG, **options).scores, PATCH)


@in_range
@pytest.mark.parametrize("is_first", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_near_miss_the_users_code_reorders_them_itself(is_first, in_place):
    def reorder(cache, beam_idx):
        if not is_first:
            cache.reorder_cache(beam_idx)
        change_each_state(cache, lambda state: state.copy_(state[beam_idx]) if in_place else state[beam_idx])
        if is_first:
            cache.reorder_cache(beam_idx)
        return cache

    def run():
        model = seeded(compressed_config())
        model._reorder_cache = reorder
        return assert_as_in_one_pass(model, LONG, **BEAMS).scores

    assert_same_as_stock(run, PATCH)


@in_range
@pytest.mark.parametrize("change", ["batch_select_indices", "batch_repeat_interleave"])
@pytest.mark.parametrize("is_first", [False, True])
def test_stocks_error_stands_where_only_the_keys_have_other_rows(change, is_first):
    genfix.apply(PATCH)
    model = seeded(compressed_config())
    cache, rows = filled_cache(model, ROWS), 2 if change == "batch_select_indices" else 6
    if not is_first:
        cache.reorder_cache(torch.tensor([2, 1, 0]))
    getattr(cache, change)(torch.tensor([1, 2]) if rows == 2 else 2)
    if is_first:
        cache.reorder_cache(torch.arange(rows) % 2)
    with pytest.raises(RuntimeError, match="Sizes of tensors must match"):
        model(torch.full((rows, 1), 9), past_key_values=cache)


def test_near_miss_the_pickle_of_a_cache():
    assert_same_as_stock(lambda: len(pickle.dumps(filled_cache(seeded(compressed_config()), ROWS))), PATCH)


def test_near_miss_an_empty_cache():
    def reordered():
        cache = transformers.DynamicCache(config=compressed_config())
        cache.reorder_cache(torch.tensor([1, 0]))
        return cache.get_seq_length()

    assert_same_as_stock(reordered, PATCH)


@pytest.mark.parametrize("prompt", [LONG, LONG[:1]])
@mends(PATCH)
def test_each_beam_has_the_scores_of_one_pass(prompt):
    assert_as_in_one_pass(seeded(compressed_config()), prompt, **BEAMS)


@mends(PATCH)
def test_in_inference_mode():
    with torch.inference_mode():
        assert_as_in_one_pass(seeded(compressed_config()), LONG, **BEAMS)


@mends(PATCH)
def test_two_reorderings_before_a_pass():
    model, tokens = seeded(compressed_config()), torch.tensor([[9, 4, 6]] * 3)
    cache = filled_cache(model, ROWS)
    for order in ([1, 2, 0], [1, 0, 2]):
        cache.reorder_cache(torch.tensor(order))
    whole = torch.cat([torch.tensor(ROWS[::-1]), tokens], dim=1)
    close(model(tokens, past_key_values=cache).logits, model(whole, use_cache=False).logits[:, -3:], 1e-3)


@in_range
def test_it_reads_no_value():
    genfix.apply(PATCH)
    cache = filled_cache(seeded(compressed_config()), ROWS)
    change_each_state(cache, lambda state: state.to("meta"))
    layer = cache.layers[0]
    layer.keys = layer.values = layer.keys.to("meta")
    layer.update_compressor_states("indexer", layer.compressed_kv["indexer"])
    layer.reorder_cache(torch.tensor([1, 0], device="meta"))
    layer.update(layer.keys, layer.values)
    assert layer.compressed_kv["indexer"].shape[0] == 2

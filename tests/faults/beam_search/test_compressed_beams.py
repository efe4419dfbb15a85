import pytest
import torch
import transformers

import genfix
from genfix.toys.caches import compressed_config, seeded
from tests.faults.caches.calls import LONG, assert_as_in_one_pass, generate, model_of
from tests.support import assert_same_as_stock, assert_stands_aside, mends, since, within

PATCH = "compressed-beams"
pytestmark = since("5.8.0")
in_range = pytest.mark.skipif(within("5.23.0"), reason="upstream has fixed it, and later renames the layers")
BEAMS = {"num_beams": 4, "num_return_sequences": 4}
STATES = ("buffer_kv", "buffer_gate", "compressed_kv", "overlap_kv", "overlap_gate")


def filled_cache(model, rows=([5, 6, 7, 8, 9, 10, 11], [12, 13, 14, 15, 16, 17, 18])):
    return model(torch.tensor(rows), past_key_values=transformers.DynamicCache(config=model.config)).past_key_values


def states_in(cache):
    return [state for layer in cache.layers for name in STATES for state in getattr(layer, name, {}).values()]


def test_near_miss_the_beams_of_another_model():
    assert_stands_aside(lambda: generate(model_of("llama"), "beams")[1].scores, PATCH)


@pytest.mark.parametrize("options", [{}, {**BEAMS, "use_cache": False}])
def test_near_miss_one_beam_or_no_cache(options):
    assert_stands_aside(lambda: assert_as_in_one_pass(seeded(compressed_config()), LONG, **options).scores, PATCH)


@in_range
def test_near_miss_an_override_that_reorders_them_itself():
    def reordered():
        cache = filled_cache(seeded(compressed_config()))
        for layer in cache.layers:

            class Backport(type(layer)):
                _layer_type = layer_type = None  # Or transformers would take it for every later cache.

                def reorder_cache(self, beam_idx):
                    super().reorder_cache(beam_idx)
                    self.compressed_kv = {part: state[beam_idx] for part, state in self.compressed_kv.items()}

            layer.__class__ = Backport
        cache.reorder_cache(torch.tensor([1, 0]))
        return states_in(cache)

    assert_stands_aside(reordered, PATCH)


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


@in_range
@mends(PATCH)
def test_every_state_changes_rows():
    model = seeded(compressed_config())
    cache, expected = filled_cache(model), [state.flip(0) for state in states_in(filled_cache(model))]
    cache.reorder_cache(torch.tensor([1, 0]))
    assert len(expected) == 13
    assert all(map(torch.equal, states_in(cache), expected))


@in_range
def test_it_reads_no_value():
    genfix.apply(PATCH)
    cache = filled_cache(seeded(compressed_config()))
    for layer in cache.layers:
        layer.keys = layer.values = layer.keys.to("meta")
        for by_part in (getattr(layer, name, {}) for name in STATES):
            by_part.update({part: state.to("meta") for part, state in by_part.items()})
    cache.reorder_cache(torch.tensor([1, 0, 0], device="meta"))
    assert {(len(state), state.device.type) for state in states_in(cache)} == {(3, "meta")}

from types import SimpleNamespace

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.beam_search.recurrent_beams.fix import _is_an_empty_cache, _reorder_cache
from genfix.support.beams import BeamParents
from genfix.toys.caches import cache_of
from tests.faults.caches.calls import LONG, assert_as_in_one_pass, assert_as_without_a_cache, generate
from tests.faults.caches.recurrent_models import RECURRENT, recurrent_model
from tests.harm.neighbours import replaced, tracers
from tests.support import assert_same_as_stock, assert_stands_aside, mends, since, within
from tools.search.models.toys import toy

PATCH = "recurrent-beams"
MAMBAS_ARE_AFFECTED = not within("5.13.0")
BEAMS = {"num_beams": 4, "num_return_sequences": 4, "use_cache": True}


def test_near_miss_a_hybrid_whose_cache_stock_reorders():
    assert_stands_aside(lambda: generate(recurrent_model("jamba"), "beams")[1], PATCH)


@since("4.45.0")
@pytest.mark.parametrize("options", [{}, {**BEAMS, "use_cache": False}])
def test_near_miss_one_beam_or_no_cache(options):
    assert_stands_aside(lambda: assert_as_in_one_pass(recurrent_model("mamba"), LONG, **options), PATCH)


@pytest.mark.parametrize("kind", [kind for kind in RECURRENT if "mamba" in kind])
@mends(PATCH, faulty=MAMBAS_ARE_AFFECTED)
def test_the_mamba_family(kind):
    assert_as_in_one_pass(recurrent_model(kind), LONG, num_beams=6, num_return_sequences=6, use_cache=True)


@since("4.45.0")
@pytest.mark.parametrize("options", [["padded"], ["embeds"]])
@mends(PATCH, faulty=MAMBAS_ARE_AFFECTED)
def test_a_batch_and_embeddings(options):
    assert_as_without_a_cache(recurrent_model("mamba"), "beams", *options, **BEAMS)


@since("4.54.0")
@mends(PATCH, faulty=not within("5.0.0"))
def test_lfm2():
    assert_as_in_one_pass(recurrent_model("lfm2"), LONG, **BEAMS)


@pytest.mark.parametrize(
    "name", [pytest.param("minimax", marks=since("4.53.0")), pytest.param("recurrent_gemma", marks=since("4.44.1"))]
)
@mends(PATCH)
def test_a_state_that_the_cache_does_not_reorder(name):
    if name == "recurrent_gemma" and within("4.46.0", "4.49.0"):
        pytest.skip("stock raises on this model with any number of beams")
    assert_as_in_one_pass(toy(name), LONG, toy(name), **BEAMS)


@since("4.45.0")
def test_under_a_tracer_on_the_search():
    place = [(transformers.GenerationMixin, "_beam_search")]
    with tracers("bare", lambda _, run, *__: run(), place), genfix.patched(only=PATCH):
        assert_as_in_one_pass(recurrent_model("mamba"), LONG, **BEAMS)


def test_parents_are_found_within_each_input_and_with_no_value_read():
    parents = BeamParents(2)
    assert parents.of(torch.tensor([[5], [6], [6], [5]])) is None
    assert parents.of(torch.tensor([[6, 7], [6, 8], [5, 7], [6, 7]])).tolist() == [1, 1, 3, 2]
    on_meta = BeamParents(2)
    assert [on_meta.of(torch.ones(4, width, device="meta")) for width in (1, 2)][1].shape == (4,)


@since("4.45.0")
def test_near_miss_embeddings_keep_their_cache_under_a_tracer_on_the_search():
    place = [(transformers.GenerationMixin, "_beam_search")]
    with tracers("bare", lambda _, run, *__: run(), place):
        assert_same_as_stock(lambda: generate(recurrent_model("mamba"), "embeds", **BEAMS)[1].scores, PATCH)


@since("4.53.0")
def test_near_miss_a_fork_that_reorders_minimaxs_linear_layers_itself():
    from transformers.models.minimax.modeling_minimax import MiniMaxCache

    def reorder(self, beam_idx):
        self.linear_cache = [state[beam_idx] for state in self.linear_cache]

    def run():
        cache = MiniMaxCache()
        cache.set_linear_cache(0, torch.arange(3))
        cache.reorder_cache(torch.tensor([1, 2, 0]))
        return cache.linear_cache

    with replaced(MiniMaxCache, "reorder_cache", reorder):
        assert_stands_aside(run, PATCH)


@pytest.mark.parametrize("hold", [list, torch.stack, lambda states: dict(enumerate(states))])
def test_each_layer_of_a_mambas_cache_is_reordered_however_it_holds_them(hold):
    cache = SimpleNamespace(ssm_states=hold([torch.tensor([1, 2]), torch.tensor([3, 4])]), conv_states=[torch.ones(0)])
    assert _reorder_cache(cache, torch.tensor([1, 0])) is cache
    assert [cache.ssm_states[layer].tolist() for layer in (0, 1)] == [[2, 1], [4, 3]]


@since("4.43.0")
def test_only_a_cache_of_layers_that_hold_nothing_is_left_out_under_a_tracer():
    model = toys.random_model("llama")
    values = [transformers.DynamicCache(), *cache_of(model, [5]).values(), model.model, None]
    assert list(map(_is_an_empty_cache, values)) == [within("4.54.0"), False, False, False]

"""The caches that only a GPU has: offloaded ones, and a static one under torch.compile with CUDA graphs."""

import pytest
import torch

import genfix
from genfix import toys
from tests.faults.caches import calls
from tests.support import SCORED, assert_identical, outcome, within

_OPTIONS = [(), ("padded",), ("beams",), ("samples",), ("lookup",), ("assistant",), ("embeds",)]
_OPTIONS += [("chunks",), ("padded", "chunks")] * within("4.51.0")
_KINDS = ["llama", "mistral", "gemma2"]


def assert_no_harm(check):
    """`check` asserts the right result. Patched, a call passes it, or fails as it does on stock."""
    with genfix.patched(only=[]):
        try:
            check()
        except Exception as error:
            stocks_error = error
        else:
            stocks_error = None
    with genfix.patched():
        try:
            check()
        except Exception as error:
            was_wrong, is_wrong = (isinstance(one, AssertionError) for one in (stocks_error, error))
            is_refused = was_wrong and isinstance(error, ValueError)
            if stocks_error is None or (was_wrong != is_wrong and not is_refused):
                raise
            pytest.xfail(f"stock fails too: {stocks_error!r:.100}")


@pytest.mark.parametrize("cache", ["offloaded", "offloaded_static"])
@pytest.mark.parametrize("options", _OPTIONS, ids="-".join)
@pytest.mark.parametrize("kind", _KINDS)
def test_an_offloaded_cache_gives_the_scores_of_one_pass(kind, options, cache):
    assert_no_harm(lambda: calls.assert_as_without_a_cache(calls.model_of(kind), *options, cache_implementation=cache))


@pytest.mark.parametrize("more", [[], [6], [6, 8, 13]], ids=str)
@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"prompt_lookup_num_tokens": 3}], ids=str)
@pytest.mark.parametrize("kind", _KINDS)
def test_a_second_turn_on_an_offloaded_cache(kind, options, more):
    def check():
        at_first = {"cache_implementation": "offloaded"}
        calls.second_turn(calls.model_of(kind), calls.LONG, more, at_first, cache_implementation=None, **options)

    assert_no_harm(check)


def compiling_model(kind):
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    model = calls.model_of(kind)
    del model.get_compiled_call
    return model


def graphs():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_a_compiled_static_cache_has_stocks_bits_and_graphs(kind):
    def call():
        model = compiling_model(kind)
        short = toys.batch(model, [5, 9])
        output = model.generate(**short, max_new_tokens=2, cache_implementation="static", **SCORED)
        return output, graphs()

    stock = outcome(call, [])
    assert stock[0][1] or not within("4.52.0")
    assert_identical(outcome(call), stock)


@pytest.mark.parametrize("options", [("padded",), ("beams",), *[("padded", "chunks")] * within("4.51.0")], ids="-".join)
@pytest.mark.parametrize("kind", ["llama", "gemma2"])
def test_a_compiled_static_cache_gives_the_scores_of_one_pass(kind, options):
    assert_no_harm(lambda: calls.assert_as_without_a_cache(compiling_model(kind), "static", *options))

import functools
import importlib
import math
import pkgutil
import random
from dataclasses import dataclass
from types import SimpleNamespace

import numpy
import pytest
import torch

import genfix
from genfix import toys
from genfix.verify.values import are_equal, fingerprint
from tests.support import only_where_needed


def banned(**options):
    model = toys.scripted_model(choices={"yes": {"</s>": 5, "maybe": 4}}, pad=toys.EOS)
    return toys.answers(model, "yes", "one two", no_repeat_ngram_size=1, max_new_tokens=1, **options)[0]


def test_a_change_has_both_values_and_its_patch_and_the_selection_returns():
    before = genfix.apply("renormalize-mask")
    result = genfix.compare(banned)
    assert (result.stock, result.patched, result.changed, result.patches) == (
        "maybe",
        "</s>",
        True,
        ["penalty-padding"],
    )
    assert "pipeline-metadata" in result.unreached
    assert "penalty-padding" not in result.unreached
    assert genfix.status() == before
    assert not genfix.compare(banned, skip="penalty-padding").changed


def test_each_run_draws_from_the_seed_and_the_callers_streams_go_on():
    def draws():
        return random.random(), numpy.random.rand(2), torch.rand(2)

    state = random.getstate(), torch.get_rng_state()
    first, second = genfix.compare(draws), genfix.compare(draws, seed=1)
    assert (first.changed, first.patches, first.stock[0] == second.stock[0]) == (False, [], False)
    assert are_equal((random.getstate(), torch.get_rng_state()), state)


def test_an_exception_is_a_result():
    result = genfix.compare(lambda: toys.pipeline(toys.scripted_model())([]))
    assert (type(result.stock), result.patched, result.patches) == (IndexError, [], ["pipeline-empty-list"])
    assert not genfix.compare(lambda: 1 / 0).changed


def test_a_lazy_result_is_taken_under_its_own_patches():
    assert genfix.compare(lambda: (banned() for _ in range(1))).patched == ["</s>"]


def test_a_function_that_does_not_repeat_itself_blames_no_patch():
    result = genfix.compare(iter(range(9)).__next__)
    assert (result.changed, result.stock_repeats, result.patches) == (True, False, [])


def test_a_result_that_only_genfix_lets_vary_blames_no_patch_either():
    counter = iter(range(99))
    result = genfix.compare(lambda: (toys.pipeline(toys.scripted_model())([]), next(counter)))
    assert (result.stock_repeats, result.patches, next(counter)) == (False, [], 2)


def test_an_iterator_inside_a_result_is_read_as_its_items():
    result = genfix.compare(lambda: {"a": [(iter("xy"), 1)], "b": SimpleNamespace(stream=(banned() for _ in range(1)))})
    assert (result.patched["a"], result.patched["b"].stream) == ([(["x", "y"], 1)], ["</s>"])
    assert result.patches == ["penalty-padding"]


def test_the_base_is_on_for_both_sides():
    result = genfix.compare(banned, base="penalty-padding")
    assert (result.stock, result.changed, "penalty-padding" in result.unreached) == ("</s>", False, False)
    assert genfix.compare(banned, base=["crashes", "fields"]).patches == ["penalty-padding"]


@only_where_needed("pipeline-option-order")
def test_a_patch_that_cannot_reach_a_kept_pipeline_counts_as_unreached():
    pipe = functools.cache(lambda: toys.pipeline(toys.scripted_model()))
    assert "pipeline-option-order" in genfix.compare(lambda: pipe()("yes", max_new_tokens=1)).unreached


def test_it_stays_the_function_whatever_is_imported():
    importlib.import_module("genfix.cli.comparing")
    assert "compare" not in {module.name for module in pkgutil.iter_modules(genfix.__path__)}
    with pytest.raises(TypeError, match="needs a function"):
        genfix.compare("text")


@dataclass
class Scored:
    scores: torch.Tensor


class Cyclic:
    def __init__(self, value):
        self.value, self.itself = value, self


@pytest.mark.parametrize(
    "make",
    [
        lambda x: {"a": [(x, math.nan)]},
        lambda x: torch.tensor([x, math.nan], dtype=torch.bfloat16),
        lambda x: numpy.array([[x, math.nan]]),
        lambda x: torch.zeros(x),
        lambda x: Scored(torch.tensor([x, x])),
        lambda x: SimpleNamespace(scores=torch.tensor([x, x])),
        lambda x: ValueError(x),
        lambda x: {x},
        Cyclic,
    ],
)
def test_values_are_compared_by_what_they_hold(make):
    assert are_equal(make(1), make(1))
    assert not are_equal(make(1), make(2))
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))

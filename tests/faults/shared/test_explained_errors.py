"""Only an error from within transformers, of the expected kind and with a known cause, is explained."""

import pickle

import pytest
import torch

import genfix
from genfix import toys
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from tests.support import raises_in_a_kernel

PATCH, FIX = "guidance-rows", "genfix.faults.logits_processors.guidance_rows.fix"


def error_of(function, cause="the text is too long", pattern=""):
    """The error that comes out, and the number of hits."""
    before = genfix.hits()[PATCH]
    with pytest.raises((IndexError, RuntimeError)) as caught, explaining_errors(FIX, lambda: cause, pattern):
        function()
    return caught.value, genfix.hits()[PATCH] - before


def unknown_token():
    toys.random_model()(torch.tensor([[999]]))


def too_few_positions():
    toys.random_model()(torch.tensor([[5, 6, 7]]), position_ids=torch.tensor([[0, 1]]))


@raises_in_a_kernel
@pytest.mark.parametrize(
    ("function", "kind", "pattern"), [(unknown_token, IndexError, ""), (too_few_positions, RuntimeError, ABOUT_LENGTHS)]
)
def test_the_explanation_is_caught_as_stocks_error_and_pickled_as_a_value_error(function, kind, pattern):
    error, hits = error_of(function, pattern=pattern)
    assert (isinstance(error, kind), isinstance(error, ValueError), type(error.__cause__)) == (True, True, kind)
    assert (str(error), hits) == ("on this release, the text is too long", 1)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.args) == (ValueError, error.args)


@raises_in_a_kernel
@pytest.mark.parametrize("options", [{"cause": None}, {"pattern": ABOUT_LENGTHS}])
def test_an_error_with_no_known_cause_or_with_other_words_stays(options):
    error, hits = error_of(unknown_token, **options)
    assert (type(error), hits) == (IndexError, 0)


def test_the_error_of_a_users_hook_stays():
    model = toys.random_model()
    model.lm_head.register_forward_hook(lambda *_: [].pop())
    error, hits = error_of(lambda: model(torch.tensor([[5]])))
    assert (type(error), hits) == (IndexError, 0)

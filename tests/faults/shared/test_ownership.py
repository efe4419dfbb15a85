"""transformers' own code is told from other people's."""

import functools

import torch
import transformers
import wrapt

import genfix
from genfix import toys
from genfix.support.ownership import has_no_foreign_wrapper, is_transformers_own, runs_only_transformers
from tests.support import as_subclass


def test_methods_are_transformers_own_under_torchs_decorators_and_under_patches():
    model = toys.random_model()
    for only in ([], None):
        with genfix.patched(only=only):
            assert is_transformers_own(model.generate)
            assert is_transformers_own(type(model)._get_logits_processor)
    assert is_transformers_own(object.__setattr__)


def test_tracers_and_other_libraries_are_not():
    method = toys.random_model().generate
    proxy = wrapt.FunctionWrapper(method, lambda wrapped, _, args, kwargs: wrapped(*args, **kwargs))
    others = (functools.wraps(method)(lambda: None), functools.partial(method), proxy, torch.manual_seed, genfix.apply)
    assert not any(map(is_transformers_own, others))


def test_a_call_is_private_only_with_no_tracer_and_no_subclass():
    stock, plain = transformers.LogitNormalization.__call__, transformers.LogitNormalization()
    assert (has_no_foreign_wrapper(stock), has_no_foreign_wrapper(lambda: None)) == (True, False)
    assert runs_only_transformers(stock, plain)
    assert not runs_only_transformers(lambda: None, plain)
    assert not runs_only_transformers(stock, as_subclass(plain))

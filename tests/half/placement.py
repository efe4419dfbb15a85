"""A pytest plugin that puts the tests' own models and tensors on GENFIX_TEST_DEVICE, in GENFIX_TEST_DTYPE.

`torch.set_default_device` would also move what genfix makes without naming a device, and so hide the faults that this
looks for. Here only the tests, the toys, the proofs and the search get another `torch`.
"""

import builtins
import sys
from functools import wraps
from unittest import mock

import torch
import transformers

from tests import support
from tests.support import DEVICE, DTYPE

_FACTORIES = {"tensor", "as_tensor", "zeros", "ones", "full", "empty", "arange", "eye", "linspace"}
_FACTORIES |= {"rand", "randn", "randint", "randperm"}


def _is_test_code(module_name):
    return module_name.startswith(("tests.", "tools.", "genfix.toys")) or module_name.endswith(".proof")


def _placed(tensor):
    return tensor.to(DEVICE, DTYPE if tensor.dtype == torch.float32 else tensor.dtype)


class _TorchOfTheTests:
    """It makes each tensor on the CPU and then moves it, so that a seed gives the same values on every device."""

    def __getattr__(self, name):
        attribute = getattr(torch, name)

        def make(*args, **kwargs):
            tensor = attribute(*args, **kwargs)
            if "device" in kwargs or tensor.is_meta:
                return tensor
            moved = tensor.to(DEVICE) if "dtype" in kwargs else _placed(tensor)
            return moved.detach().requires_grad_() if kwargs.get("requires_grad") else moved

        return make if name in _FACTORIES else attribute

    def randn_like(self, tensor):
        return torch.randn(tensor.shape).to(tensor)

    def get_rng_state(self):
        return torch.cat([torch.get_rng_state(), *torch.cuda.get_rng_state_all()])

    def set_rng_state(self, state):
        own = len(torch.get_rng_state())
        torch.set_rng_state(state[:own].clone())
        if len(state) > own:
            torch.cuda.set_rng_state_all([part.clone() for part in state[own:].chunk(torch.cuda.device_count())])


def _give_test_code_its_torch():
    real_import, support.torch = builtins.__import__, _TorchOfTheTests()

    def import_module(name, globals=None, *args, **kwargs):
        is_ours = name == "torch" and _is_test_code((globals or {}).get("__name__", ""))
        return support.torch if is_ours else real_import(name, globals, *args, **kwargs)

    builtins.__import__ = import_module


def _in_test_code(owner, name):
    """Replaces a method where the tests call it. genfix and transformers get the real one."""

    def replace(replacement):
        real = getattr(owner, name)

        @wraps(real)
        def method(*args, **kwargs):
            is_replaced = _is_test_code(sys._getframe(1).f_globals["__name__"])
            return replacement(real, *args, **kwargs) if is_replaced else real(*args, **kwargs)

        setattr(owner, name, method)
        return replacement

    return replace


@_in_test_code(torch.nn.Module, "eval")
@_in_test_code(transformers.PreTrainedModel, "eval")
def _evaluate_and_place(evaluate, model):
    """Each toy calls `eval()` as it is built."""
    return evaluate(model.to(DEVICE, DTYPE))


@_in_test_code(torch.Tensor, "normal_")
def _draw_on_the_cpu(draw, tensor, *args, **kwargs):
    return tensor.copy_(draw(torch.empty(tensor.shape), *args, **kwargs))


@_in_test_code(torch.Tensor, "numpy")
def _to_numpy(to_numpy, tensor):
    return to_numpy((tensor.float() if tensor.dtype == torch.bfloat16 else tensor).cpu())


@_in_test_code(transformers.PreTrainedTokenizerBase, "__call__")
def _tokenize_and_place(tokenize, *args, **kwargs):
    encoding = tokenize(*args, **kwargs)
    encoding.update({name: _placed(value) for name, value in encoding.items() if torch.is_tensor(value)})
    return encoding


def _place_pipelines():
    construct = transformers.Pipeline.__init__

    @wraps(construct)
    def construct_on_the_device(*args, **kwargs):
        construct(*args, **kwargs | {"device": DEVICE})

    transformers.Pipeline.__init__ = construct_on_the_device


def _on_the_cpu(function):
    @wraps(function)
    def run(*args, **kwargs):
        with mock.patch.dict(globals(), DEVICE="cpu", DTYPE=torch.float32):
            return function(*args, **kwargs)

    return run


def _place_the_toys():
    from genfix.toys import speech
    from tools.search.models.media_architectures import Shrunk

    features, speech.recording = speech.features, _on_the_cpu(speech.recording)
    speech.features = lambda *recordings: _placed(features(*recordings))
    for found_by_trial in (Shrunk._model, Shrunk._forms):  # A trial's index can be out of range.
        found_by_trial.func = _on_the_cpu(found_by_trial.func)


torch.backends.cudnn.allow_tf32 = False
_give_test_code_its_torch()
_place_pipelines()
_place_the_toys()

"""A pytest plugin that puts the tests' own models and tensors on the GPU, in the dtype of GENFIX_TEST_DTYPE.

`torch.set_default_device` would also move what genfix makes without naming a device, and so hide the faults that this
looks for. Here only the tests, the toys and the proofs get another `torch`.
"""

import sys

import pytest
import torch

from genfix.engine.catalog import PATCHES
from genfix.toys import speech
from genfix.toys.demonstration import demonstrations_of
from tests.support import DEVICE, DTYPE

_FACTORIES = {"tensor", "as_tensor", "zeros", "ones", "full", "empty", "arange", "eye", "linspace"}
_FACTORIES |= {"rand", "randn", "randint", "randperm"}


def _is_test_code(module_name):
    return module_name.startswith(("tests.", "genfix.toys")) or module_name.endswith(".proof")


def _placed(tensor):
    return tensor.to(DEVICE, DTYPE if tensor.dtype == torch.float32 else tensor.dtype)


class _TorchOfTheTests:
    def __getattr__(self, name):
        attribute = getattr(torch, name)

        def make(*args, **kwargs):
            tensor = attribute(*args, **kwargs)  # It is made on the CPU, so that a seed gives the same values.
            return tensor if "device" in kwargs else tensor.to(DEVICE) if "dtype" in kwargs else _placed(tensor)

        return make if name in _FACTORIES else attribute


@pytest.hookimpl
def pytest_collection_finish():
    for patch in PATCHES.values():
        demonstrations_of(patch)
    for name, module in list(sys.modules.items()):
        if _is_test_code(name) and name != __name__ and getattr(module, "torch", None) is torch:
            module.torch = _TorchOfTheTests()
            for variable, value in list(vars(module).items()):
                if isinstance(value, torch.Tensor):
                    setattr(module, variable, _placed(value))


def pytest_configure():
    torch.backends.cudnn.allow_tf32 = False
    evaluate, features, recording = torch.nn.Module.eval, speech.features, speech.recording

    def evaluate_and_place(model):
        """Each toy ends its construction with `eval()`."""
        if _is_test_code(sys._getframe(1).f_globals["__name__"]):
            model.to(DEVICE, DTYPE)
        return evaluate(model)

    def recording_on_the_cpu(*args, **kwargs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(speech, "torch", torch)
            return recording(*args, **kwargs)

    torch.nn.Module.eval = evaluate_and_place
    speech.features, speech.recording = lambda *recordings: _placed(features(*recordings)), recording_on_the_cpu

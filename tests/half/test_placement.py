"""Without these, the other tests could pass in float32 or on the CPU unnoticed."""

import pytest

from genfix import toys
from genfix.toys import caches, speech
from tests.faults.caches import calls
from tests.support import DEVICE, DTYPE
from tools.search.models.toys import toy

_MODELS = {
    "a toy": toys.random_model,
    "a decisive toy": lambda: caches.made_decisive(toys.random_model()),
    "a test's": lambda: calls.model_of("llama"),
    "the search's": lambda: toy("llama"),
    "a pipeline's": lambda: toys.pipeline(toys.random_model()).model,
    "Whisper": lambda: speech.transcriber().model,
}


@pytest.mark.parametrize("name", _MODELS)
def test_each_kind_of_model_is_placed(name):
    assert {(weight.device.type, weight.dtype) for weight in _MODELS[name]().parameters()} == {(DEVICE, DTYPE)}

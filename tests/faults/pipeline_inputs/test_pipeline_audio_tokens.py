import pytest
import torch

from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from tests.faults.pipelines import result_or_error
from tests.support import assert_stands_aside, close, mends

PATCH = "pipeline-audio-tokens"


def test_near_miss_tokens_that_move_to_a_device():
    assert_stands_aside(lambda: toys.tokenizer()("yes", return_tensors="pt").to("cpu"), PATCH)


@mends(PATCH)
def test_the_audio_is_the_models():
    pipe = pipeline_toys.voice()
    close(pipe("yes")["audio"].flatten(), pipe.model(**pipe.tokenizer("yes", return_tensors="pt")).waveform[0])


def test_near_miss_a_device_by_name_or_beside_a_dtype():
    assert_stands_aside(lambda: toys.tokenizer()("yes", return_tensors="pt").to(device="cpu"), PATCH)


@pytest.mark.parametrize(("args", "more"), [(["cpu"], {}), ([], {"device": "cpu"})])
def test_near_miss_a_dtype_does_not_hide_a_device(args, more):
    tokens = toys.tokenizer()("yes", return_tensors="pt")
    assert_stands_aside(result_or_error(lambda: tokens.to(*args, dtype=torch.float32, **more)), PATCH)

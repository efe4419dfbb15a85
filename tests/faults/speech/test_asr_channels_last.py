import pytest
import torch

import genfix
from genfix.faults.speech.asr_channels_last.fix import preprocess
from genfix.toys import speech
from tests.faults.speech.listening import BASICS
from tests.support import (
    mends,
    since,
)

PATCH = "asr-channels-last"
pytestmark = since("4.55.0")
STEREO = speech.recording(3, sky=1)[None].repeat(2, axis=0)


def test_near_miss_channels_first():
    with genfix.patched(only=[PATCH, *BASICS]):
        assert speech.transcribe(STEREO)["text"] == " sky"


@pytest.mark.parametrize("form", [lambda audio: audio, lambda audio: {"raw": audio, "sampling_rate": speech.RATE}])
@mends(PATCH, helped_by=BASICS)
def test_channels_last_is_refused_with_the_cause(form):
    with pytest.raises(ValueError, match="channels"):
        speech.transcribe(form(STEREO.T))


@pytest.mark.parametrize(
    ("shape", "is_refused"),
    [((9, 8), True), ((9, 1), True), ((8, 8), False), ((9, 9), False), ((9,), False), ((9, 2, 2), False)],
)
def test_more_than_eight_rows_of_up_to_eight_columns_are_samples_by_channels(shape, is_refused):
    audio = {"array": torch.zeros(shape)}
    if is_refused:
        with pytest.raises(ValueError, match="channels last"):
            preprocess(lambda _, inputs: inputs, None, audio)
    else:
        assert preprocess(lambda _, inputs: inputs, None, audio) is audio

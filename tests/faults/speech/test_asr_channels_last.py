import pytest

import genfix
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

import pytest

import genfix
from genfix.toys.speech import recording, transcribe
from tests.faults.speech.listening import BASICS, ENGLISH, clips, ctc, said, texts
from tests.support import assert_same_as_stock, mends

PATCH = "asr-empty-audio"


def test_near_miss_silence():
    assert_same_as_stock(lambda: transcribe([recording(1), clips()[0]], chunk_length_s=30), PATCH)


def test_near_miss_a_live_chunk_that_is_all_right_margin():
    audio = {"raw": clips()[0], "sampling_rate": 16000, "stride": (0, len(clips()[0]))}
    with genfix.patched(only=BASICS):
        stocks = transcribe(dict(audio))
    genfix.apply([PATCH, *BASICS])
    assert transcribe(audio) == stocks


@pytest.mark.parametrize("options", [{}, {"batch_size": 2, "return_timestamps": True}])
@mends(PATCH)
def test_whisper_with_chunks(options):
    files = [{"raw": recording(0), "sampling_rate": 8000}, clips()[0], recording(0)]
    assert texts(transcribe(files, {"language": "en"}, chunk_length_s=30, **options)) == ["", said(ENGLISH), ""]


@mends(PATCH)
def test_a_ctc_model():
    pipe, audio = ctc(), recording(1, the=0)
    assert pipe([recording(0), audio], chunk_length_s=2) == [{"text": ""}, pipe(audio)]
    assert pipe(recording(0)) == pipe(recording(0.1))

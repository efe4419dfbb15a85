import sys

import pytest
import torch

import genfix
from genfix.toys.speech import RATE, recording, timeline, transcribe, transcriber
from tests.faults.speech.listening import BASICS, ENGLISH, ctc, true_timeline
from tests.support import assert_same_as_stock, mends, needs, only_where_needed

PATCH = "asr-resample"


def at(rate, key="array", **more):
    return {key: recording(4, rate, **ENGLISH), "sampling_rate": rate, **more}


def test_near_miss_the_models_own_rate():
    assert_same_as_stock(lambda: transcribe(at(RATE), chunk_length_s=30), PATCH)


@pytest.mark.parametrize(("rate", "key"), [(8000, "raw"), (44100, "array")])
@mends(PATCH, helped_by=BASICS)
def test_the_words_and_their_times(rate, key):
    assert timeline(transcribe(at(rate, key), return_timestamps=True)) == true_timeline(ENGLISH)


@only_where_needed(PATCH)
@mends(PATCH, helped_by=BASICS)
def test_whole_numbers():
    audio = at(8000)
    audio["array"] = (audio["array"] * 2**15).astype("int16")
    assert transcribe(audio)["text"].split()[-1] == "sky"


@mends(PATCH)
def test_a_ctc_model_with_a_stride():
    from torchaudio.functional import resample

    audio = recording(1, 8000, the=0)
    resampled = resample(torch.from_numpy(audio), 8000, RATE).numpy()
    right = ctc()({"raw": resampled, "sampling_rate": RATE, "stride": (3200, 1600)}, return_timestamps="char")
    assert ctc()({"raw": audio, "sampling_rate": 8000, "stride": (1600, 800)}, return_timestamps="char") == right


@pytest.mark.skipif(not needs(PATCH), reason="the error is stock's own")
def test_without_torchaudio_the_error_names_it(monkeypatch):
    pipe = transcriber()
    monkeypatch.setitem(sys.modules, "torchaudio", None)
    genfix.apply(PATCH)
    with pytest.raises(ImportError, match="torchaudio"):
        pipe(at(8000))

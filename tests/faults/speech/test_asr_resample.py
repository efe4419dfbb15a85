import sys
from types import SimpleNamespace

import pytest
import torch

import genfix
from genfix.toys.speech import RATE, recording, timeline, transcribe, transcriber
from tests.faults.pipelines import result_or_error
from tests.faults.speech.listening import BASICS, ENGLISH, ctc, true_timeline
from tests.support import assert_same_as_stock, assert_stands_aside, mends, needs, only_where_needed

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


def decoder(module):
    """What `datasets` gives for a file: an object that decodes its one channel on request."""
    samples = SimpleNamespace(data=torch.from_numpy(at(8000)["array"])[None], sample_rate=8000)
    return type("AudioDecoder", (), {"__module__": module, "get_all_samples": lambda _: samples})()


@only_where_needed(PATCH)
@pytest.mark.parametrize("module", ["torchcodec.decoders", "datasets.features"])
@mends(PATCH)
def test_audio_that_is_decoded_on_request(module):
    (found,), (right,) = (transcriber().preprocess(audio) for audio in (decoder(module), at(8000)))
    assert torch.equal(found["input_features"], right["input_features"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: decoder("elsewhere"),
        lambda: type("Row", (dict,), {"__module__": "datasets.formatting"})(at(RATE)),
        lambda: {"array": [0.0] * 800, "sampling_rate": 8000},
    ],
    ids=["another library's decoder", "a row of a dataset", "samples in a list"],
)
def test_near_miss_other_objects_are_left_to_stock(make):
    pipe = transcriber()
    assert_stands_aside(result_or_error(lambda: next(pipe.preprocess(make()))["input_features"]), PATCH)

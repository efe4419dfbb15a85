import pytest
import torch

import genfix
from genfix.faults.speech.asr_empty_audio.fix import postprocess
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


@mends(PATCH)
def test_chunks_that_are_shorter_than_the_silence_give_one_chunk_that_is_all_margin():
    (chunk,) = ctc().preprocess(recording(0), chunk_length_s=0.06, stride_length_s=0)
    assert (chunk["is_last"], chunk["stride"]) == (True, (1600, 0, 1600))


@pytest.mark.parametrize(
    ("strides", "name", "widths"),
    [
        ([(1, 0, 2)], "tokens", [0]),
        ([(1, 0, 2)], "logits", [3]),
        ([(1, 0, 1)], "tokens", [3]),
        ([(1, 0, 3)], "tokens", [3]),
        ([(0, 0, 0)], "tokens", [3]),
        ([None], "tokens", [3]),
        ([(1, 0, 2)] * 2, "tokens", [3, 3]),
    ],
    ids=str,
)
def test_tokens_are_dropped_only_from_a_lone_chunk_whose_margin_is_twice_its_length(strides, name, widths):
    outputs = [{"stride": stride, name: torch.ones(1, 3)} for stride in strides]
    assert postprocess(lambda _, given: [output[name].shape[1] for output in given], None, outputs) == widths

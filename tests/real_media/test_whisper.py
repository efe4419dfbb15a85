import subprocess
import wave

import numpy
import pytest
import torch
import transformers
from torchaudio.functional import resample

import genfix

SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Please call me back tomorrow morning before ten.",
    "The weather will be cold and windy in the north.",
]


@pytest.fixture(scope="module")
def pipe():
    return transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny", device="cpu")


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    def speak(number, sentence):
        path = tmp_path_factory.mktemp("speech") / f"{number}.wav"
        subprocess.run(["flite", "-voice", "slt", "-t", sentence, "-o", path], check=True)
        with wave.open(str(path)) as file:
            assert file.getframerate() == 16_000
            return numpy.frombuffer(file.readframes(file.getnframes()), numpy.int16).astype(numpy.float32) / 2**15

    return [speak(*numbered) for numbered in enumerate(SENTENCES)]


def laid_out(seconds, *placed):
    audio = numpy.zeros(seconds * 16_000, numpy.float32)
    for start, speech in placed:
        audio[start * 16_000 :][: len(speech)] = speech
    return audio


def test_telephone_audio_and_its_language(pipe, spoken):
    genfix.apply()
    audio = {"raw": resample(torch.from_numpy(spoken[1]), 16_000, 8000).numpy(), "sampling_rate": 8000}
    result = pipe(audio, return_language=True)
    assert result["text"].strip().lower().startswith("please call me back tomorrow morning")
    assert [chunk["language"] for chunk in result["chunks"]] == ["english"]


@pytest.mark.parametrize("timed", [True, "word"])
def test_two_long_files_batched_and_alone(pipe, spoken, timed):
    genfix.apply()
    files = [
        laid_out(38, (1, spoken[0]), (33, spoken[1])),
        laid_out(44, (0, spoken[2]), (20, spoken[1]), (39, spoken[0])),
    ]
    options = {"return_timestamps": timed, "generate_kwargs": {"num_beams": 1}}
    batched = pipe(files, batch_size=2, **options)
    assert batched == [pipe(file, **options) for file in files]
    assert "tomorrow" in batched[0]["text"]
    assert 33 <= batched[0]["chunks"][-1]["timestamp"][1] <= 38

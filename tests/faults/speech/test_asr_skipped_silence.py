import pytest
import torch

from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording, transcribe, whisper
from tests.faults.speech.listening import BASICS, BATCHING, ENGLISH, said
from tests.support import assert_stands_aside, fails_off_the_cpu, hits_of, mends, since

PATCH = "asr-skipped-silence"
ENGLISH_OR_SILENCE = {**SILENCE_THRESHOLDS, "language": "en"}


def test_near_miss_nothing_is_skipped():
    assert_stands_aside(lambda: transcribe(recording(1), return_timestamps="word", chunk_length_s=30), PATCH)


@pytest.mark.parametrize("timed", [True, pytest.param("word", marks=[since("4.43.0"), fails_off_the_cpu])])
def test_long_silence_alone_and_beside_speech(timed):
    mends(PATCH, faulty=timed == "word", helped_by=BATCHING)(assert_silence_has_no_text)(timed)


def assert_silence_has_no_text(timed):
    files = [recording(33), recording(33, **ENGLISH)]
    for size in (1, 2):
        silent, spoken = transcribe(files, ENGLISH_OR_SILENCE, return_timestamps=timed, batch_size=size)
        assert (silent, spoken["text"]) == ({"text": "", "chunks": []}, said(ENGLISH))


@mends(PATCH, helped_by=BASICS)
def test_generate_returns_integers():
    audio = features(recording(33), recording(33, **ENGLISH))
    options = {"attention_mask": torch.ones(2, 3300), "return_timestamps": True, **ENGLISH_OR_SILENCE}
    assert whisper().generate(audio, **options).dtype == torch.long


@since("4.43.0")  # Before it, stock raises on word times for a long file.
def test_near_miss_speech_counts_no_hit():
    audio = recording(31, **ENGLISH)
    assert hits_of(PATCH, lambda: transcribe(audio, return_timestamps="word"), BASICS) == 0

import pytest
import torch
from transformers.models.whisper import generation_whisper

import genfix
from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording, transcribe, whisper
from tests.faults.speech.listening import BASICS, BATCHING, ENGLISH, ctc, said
from tests.support import assert_stands_aside, hits_of, mends, since

PATCH = "asr-skipped-silence"
ENGLISH_OR_SILENCE = {**SILENCE_THRESHOLDS, "language": "en"}


def test_near_miss_nothing_is_skipped():
    assert_stands_aside(lambda: transcribe(recording(1), return_timestamps="word", chunk_length_s=30), PATCH)


@pytest.mark.parametrize("timed", [True, pytest.param("word", marks=since("4.43.0"))])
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


@since("4.48.0")
@mends(PATCH)
def test_a_skipped_rows_word_times_are_on_the_device_of_the_others():
    times = {"token_timestamps": torch.tensor([0.0, 0.5, 1.0], device="cpu")}
    spoken = {"tokens": torch.tensor([5, 6], device="meta"), "result": times, "idxs": (1, 3)}
    tokens, times = generation_whisper._pad_to_max_length([[], [spoken]], 0, "meta", return_token_timestamps=True)
    assert (tokens.shape, tokens.dtype) == ((2, 2), torch.long)
    assert times.tolist() == [[0, 0], [0.5, 1]]


@since("4.48.0")
def test_near_miss_one_call_for_the_whole_batch_gives_no_row_anothers_result():
    audio = features(recording(3), recording(3, **ENGLISH))
    options = {"return_token_timestamps": True, "force_unique_generate_call": True, **ENGLISH_OR_SILENCE}
    with genfix.patched(), pytest.raises(IndexError):
        whisper().generate(audio, attention_mask=torch.ones(2, 3000).long(), **options)


def test_near_miss_the_word_times_of_a_ctc_model():
    assert_stands_aside(lambda: ctc()(recording(1, the=0), return_timestamps="word"), PATCH)

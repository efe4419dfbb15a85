"""The laws, for speech recognition: any mix of files gives each what it gets alone, and that is what was said."""

import pytest

import genfix
from genfix.toys.speech import RATE, SILENCE_THRESHOLDS, recording, timeline, transcribe
from tests.faults.speech.listening import ENGLISH, FRENCH, LONG, true_timeline
from tests.support import since

FILES = [
    (4, RATE, ENGLISH),
    (40, 8000, LONG),
    (0, RATE, {}),
    (3, RATE, {}),
    (34, RATE, {"mer": 2, "bleue": 32}),
    (5, 44100, FRENCH),
]
LANGUAGES = ["english", "english", None, None, "french", "french"]
RETRYING = {**SILENCE_THRESHOLDS, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5}


@pytest.fixture(autouse=True)
def _patched():
    genfix.apply()


def files():
    return [{"raw": recording(seconds, rate, **words), "sampling_rate": rate} for seconds, rate, words in FILES]


@since("4.43.0")  # Before it, Whisper has no thresholds for 30 s or less.
@pytest.mark.parametrize("chunks", [{}, {"chunk_length_s": 30, "stride_length_s": 0}])
@pytest.mark.parametrize("batch_size", [1, 4])
def test_each_file_has_its_words_times_and_language_and_is_left_as_it_was(batch_size, chunks):
    given = files()
    results = transcribe(given, RETRYING, batch_size=batch_size, return_timestamps=True, return_language=True, **chunks)
    assert list(map(timeline, results)) == [true_timeline(words) for *_, words in FILES]
    assert [{chunk["language"] for chunk in result["chunks"]} for result in results] == [
        {x} - {None} for x in LANGUAGES
    ]
    for audio, before in zip(given, files(), strict=True):
        assert (audio["sampling_rate"], audio["raw"].tobytes()) == (before["sampling_rate"], before["raw"].tobytes())


@since("4.43.0")
@pytest.mark.parametrize("chunks", [{}, {"chunk_length_s": 30}])
def test_word_times_depend_on_no_batch_mate_and_not_on_return_language(chunks):
    batched = transcribe(files(), RETRYING, batch_size=6, return_timestamps="word", return_language=True, **chunks)
    alone = [transcribe(audio, RETRYING, return_timestamps="word", **chunks) for audio in files()]
    assert list(map(timeline, batched)) == list(map(timeline, alone))

import pytest

from genfix.toys.speech import SILENCE_THRESHOLDS, recording, transcribe, transcriber, whisper
from tests.faults.speech.listening import BASICS, ENGLISH, FRENCH, clips, ctc, said, texts
from tests.support import assert_stands_aside, mends, since, within

PATCH = "asr-dict-output"


def test_near_miss_no_dict():
    assert_stands_aside(lambda: transcribe(clips()[0], chunk_length_s=30), PATCH)


@pytest.mark.parametrize("timed", [False, True])
@mends(PATCH)
def test_from_the_call(timed):
    options = {"return_dict_in_generate": True, "output_scores": True, "language": "en"}
    results = transcribe(clips(), options, batch_size=2, return_timestamps=timed, chunk_length_s=30)
    assert texts(results) == [said(ENGLISH), said(FRENCH)]


@mends(PATCH)
def test_from_the_checkpoint():
    model = whisper()
    model.generation_config.return_dict_in_generate = True
    assert transcriber(model)(clips()[0], chunk_length_s=30) == {"text": said(ENGLISH)}


@since("4.43.0")  # Before it, Whisper has no thresholds for 30 s or less.
@mends(PATCH, helped_by=[*BASICS, "asr-skipped-silence", "whisper-thresholds"])
def test_silence_is_skipped_with_and_without_it():
    files = [recording(4), recording(4, **ENGLISH)]
    for options in ({}, {"return_dict_in_generate": True}):
        assert texts(transcribe(files, {**SILENCE_THRESHOLDS, **options}, return_timestamps=True)) == [
            "",
            said(ENGLISH),
        ]


def test_near_miss_word_times_a_threshold_and_a_ctc_model():
    options = {"return_dict_in_generate": True}
    assert_stands_aside(lambda: transcribe(clips()[0], options, return_timestamps="word", chunk_length_s=30), PATCH)
    assert_stands_aside(lambda: ctc()(clips()[0], generate_kwargs=dict(options)), PATCH)
    if not within("4.43.0", "4.43.3"):
        threshold = {"logprob_threshold": -9.0, "temperature": 0.0}
        assert_stands_aside(lambda: transcribe(clips()[0], threshold, chunk_length_s=30), PATCH)


@since("4.43.0")
@mends(PATCH)
def test_beside_segments_for_which_whisper_returns_a_dict_all_the_same():
    options = {"return_dict_in_generate": True, "return_segments": True}
    assert transcribe(clips()[0], options, return_timestamps=True, chunk_length_s=30)["text"] == said(ENGLISH)

import pytest

from genfix.verify.speech_toys import SKIPPING_SILENCE, recording, transcribe, transcriber, whisper
from tests.faults.speech.listening import BASICS, ENGLISH, FRENCH, clips, said, texts
from tests.support import assert_same_as_stock, mends, since

PATCH = "asr-dict-output"


def test_near_miss_no_dict():
    assert_same_as_stock(lambda: transcribe(clips()[0], chunk_length_s=30), PATCH)


@pytest.mark.parametrize("timed", [False, True])
@mends(PATCH)
def test_from_the_call(timed):
    options = {"return_dict_in_generate": True, "output_scores": True, "language": "en"}
    results = transcribe(clips(), options, batch_size=2, return_timestamps=timed, chunk_length_s=30)
    assert texts(results) == [said(ENGLISH), said(FRENCH)]


@mends(PATCH, faulty=False)
def test_from_the_checkpoint():
    model = whisper()
    model.generation_config.return_dict_in_generate = True
    assert transcriber(model)(clips()[0], chunk_length_s=30) == {"text": said(ENGLISH)}


@since("4.43.0")  # Before it, Whisper has no thresholds for 30 s or less.
@pytest.mark.parametrize("options", [{}, {"return_dict_in_generate": True}])
@mends(PATCH, faulty=False, helped_by=[*BASICS, "asr-skipped-silence", "whisper-thresholds"])
def test_silence_is_skipped_with_and_without_it(options):
    files = [recording(4), recording(4, **ENGLISH)]
    assert texts(transcribe(files, {**SKIPPING_SILENCE, **options}, return_timestamps=True)) == ["", said(ENGLISH)]

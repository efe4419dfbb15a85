import pytest

from genfix.verify.speech_toys import (
    recording,
    transcribe,
    transcriber,
    whisper,
)
from tests.faults.speech.listening import BASICS, ENGLISH, LONG, clips, ctc, said, texts
from tests.support import assert_same_as_stock, mends, within

PATCH = "asr-long-batch"
FILES = [(40, LONG), (4, ENGLISH), (33.003, {"the": 0, "sky": 31}), (3, {"shines": 1})]


def test_near_miss_files_of_one_length_and_a_ctc_model():
    files = [recording(33, the=0, sky=31), recording(33, sky=0, shines=31)]
    assert_same_as_stock(lambda: transcribe(clips(), {"language": "en"}, batch_size=2, chunk_length_s=30), PATCH)
    assert_same_as_stock(lambda: ctc()([recording(1, the=0), recording(2, sky=0)], batch_size=2), PATCH)
    if within("4.45.0"):
        assert_same_as_stock(lambda: transcribe(files, batch_size=2, return_timestamps=True), PATCH)


@pytest.mark.parametrize("options", [{}, {"condition_on_prev_tokens": True}])
@mends(PATCH, helped_by=BASICS)
def test_long_and_short_files(options):
    files = [recording(seconds, **words) for seconds, words in FILES]
    assert texts(transcribe(files, options, batch_size=4, return_timestamps=True)) == [
        said(words) for _, words in FILES
    ]


@mends(PATCH, helped_by=BASICS)
def test_the_long_files_share_their_passes():
    model, rows = whisper(), []
    model.model.encoder.register_forward_hook(lambda _, __, output: rows.append(len(output[0])))
    files = [recording(seconds, **words) for seconds, words in FILES[::2]]
    transcriber(model)(files, batch_size=2, return_timestamps=True, generate_kwargs={"language": "en"})
    assert rows == [2, 2]


@mends(PATCH, helped_by=BASICS, faulty=False)
def test_a_file_that_is_a_few_samples_over_30_s():
    files = [recording(30, the=0), recording(30.001, sky=0)]
    assert texts(transcribe(files, batch_size=2, return_timestamps=True)) == [" the", " sky"]

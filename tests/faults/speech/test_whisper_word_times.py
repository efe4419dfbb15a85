import pytest

from genfix.verify.speech_toys import (
    features,
    recording,
    whisper,
)
from tests.faults.speech.listening import clips
from tests.support import assert_same_as_stock, close, mends

PATCH = "whisper-word-times"


def times(files, **options):
    output = whisper().generate(features(*files), return_token_timestamps=True, language="en", **options)
    return output["token_timestamps"]


def test_near_miss_rows_that_end_together():
    assert_same_as_stock(lambda: times(clips()), PATCH)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"return_timestamps": True}])
@mends(PATCH)
def test_each_row_is_aligned_as_it_is_alone(options):
    files = [clips()[0], recording(8, the=0, sky=2, shines=4, mer=6)]
    for row, file in zip(times(files, **options), files, strict=True):
        (alone,) = times([file], **options)
        close(row[: len(alone)], alone)

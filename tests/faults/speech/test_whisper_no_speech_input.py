from genfix.verify import speech_toys
from genfix.verify.speech_toys import (
    SKIPPING_SILENCE,
    features,
    recording,
    whisper,
)
from tests.support import assert_same_as_stock, mends

PATCH = "whisper-no-speech-input"


def heard(**options):
    tokens = whisper().generate(features(recording(35, the=0)), return_timestamps=True, **options)[0]
    return speech_toys.tokenizer().decode(tokens[tokens < len(speech_toys.WORDS)])


def test_near_miss_no_threshold():
    assert_same_as_stock(heard, PATCH)


@mends(PATCH)
def test_the_silent_window_is_skipped():
    assert (heard(), heard(**SKIPPING_SILENCE)) == (" the um", " the")

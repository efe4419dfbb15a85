import pytest

import genfix
from genfix.toys import speech
from tests.support import (
    assert_stands_aside,
    mends,
    only_where_needed,
)

PATCH = "whisper-short-suppress"


def tokens(suppressed):
    model = speech.whisper()
    model.generation_config.suppress_tokens, model.generation_config.prev_sot_token_id = suppressed, None
    return model.generate(speech.features(speech.recording(33, the=0, sky=31)), return_timestamps=True).tolist()


def test_near_miss_two_tokens():
    assert_stands_aside(lambda: tokens([3, 4]), PATCH)


@pytest.mark.parametrize("suppressed", [[], [4]])
@mends(PATCH)
def test_the_tokens_are_those_with_nothing_suppressed(suppressed):
    assert tokens(suppressed) == tokens(None)


@only_where_needed(PATCH)
def test_a_window_that_goes_on_from_earlier_text_keeps_stocks_error():
    model, audio = speech.whisper(), speech.features(speech.recording(33, the=0, sky=31))
    model.generation_config.suppress_tokens, model.generation_config.prev_sot_token_id = [], None
    with genfix.patched(only=PATCH), pytest.raises(IndexError):
        model.generate(audio, return_timestamps=True, condition_on_prev_tokens=True)

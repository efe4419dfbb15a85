import pytest
import torch

import genfix
from genfix.toys import speech
from tests.faults.speech.listening import ENGLISH, LONG
from tests.support import (
    assert_stands_aside,
    mends,
    since,
)

PATCH = "whisper-eos-list"
END = speech.tokenizer().pad_token_id


def tokens(eos, audio, is_mute=False, **options):
    model = speech.whisper()
    model.generation_config.eos_token_id = eos
    if is_mute:
        model.proj_out.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, torch.tensor(END), 1e3))
    output = model.generate(speech.features(audio), language="en", **options).tolist()
    assert model.generation_config.eos_token_id == eos
    return output


def test_near_miss_one_id():
    assert_stands_aside(lambda: tokens(END, speech.recording(4, **ENGLISH), return_timestamps=True), PATCH)


@pytest.mark.parametrize("eos", [[END], [END, END], [speech.WORDS.index("bleue"), END]])
@mends(PATCH)
def test_a_long_file_has_the_tokens_that_one_id_gives(eos):
    audio = speech.recording(40, **LONG)
    assert tokens(eos, audio, return_timestamps=True) == tokens(END, audio, return_timestamps=True)


@since("4.49.0")
@mends(PATCH)
def test_an_empty_transcript():
    assert tokens([END], speech.recording(3), is_mute=True) == tokens(END, speech.recording(3), is_mute=True)


def test_several_ids_beside_a_threshold_keep_stocks_error():
    with genfix.patched(), pytest.raises(TypeError, match="slice indices"):
        tokens([4, END], speech.recording(40, **LONG), return_timestamps=True, **speech.SILENCE_THRESHOLDS)


def test_several_ids_without_the_one_that_ends_a_text_keep_stocks_error():
    with genfix.patched(), pytest.raises(TypeError, match="slice indices"):
        tokens([3, 4], speech.recording(4, **ENGLISH), return_timestamps=True)

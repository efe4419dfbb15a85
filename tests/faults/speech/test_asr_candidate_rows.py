import pytest
import torch

from genfix.faults.speech.asr_candidate_rows.fix import forward
from genfix.toys.speech import transcribe
from tests.faults.speech.listening import ENGLISH, FRENCH, clips, ctc, said, texts
from tests.support import assert_same_as_stock, assert_stands_aside, mends

PATCH = "asr-candidate-rows"
TWO = {"num_beams": 2, "num_return_sequences": 2, "language": "en"}


def test_near_miss_one_file():
    assert_same_as_stock(lambda: transcribe(clips()[0], TWO, chunk_length_s=30), PATCH)


@mends(PATCH)
def test_each_file_gets_its_best_text():
    assert texts(transcribe(clips(), TWO, batch_size=2, chunk_length_s=30)) == [said(ENGLISH), said(FRENCH)]


def test_near_miss_a_batch_with_a_row_for_each_chunk():
    assert_stands_aside(lambda: transcribe(clips(), {"language": "en"}, batch_size=2, chunk_length_s=30), PATCH)


def test_near_miss_a_batch_of_a_ctc_model_with_its_logits_for_tokens():
    assert_stands_aside(lambda: ctc()(clips(), batch_size=2), PATCH)


@pytest.mark.parametrize(
    ("outputs", "kept"),
    [
        (
            {"tokens": torch.arange(6), "token_timestamps": list("abcdef")},
            {"tokens": [0, 3], "token_timestamps": ["a", "d"]},
        ),
        ({"logits": torch.arange(4)}, {"logits": [0, 1, 2, 3]}),
    ],
)
def test_the_best_rows_times_go_with_its_tokens_and_logits_stay(outputs, kept):
    result = forward(lambda *_: {"is_last": [True, True], **outputs}, None, {})
    assert {name: list(result[name]) for name in outputs} == kept

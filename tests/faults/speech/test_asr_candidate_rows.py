from genfix.toys.speech import transcribe
from tests.faults.speech.listening import ENGLISH, FRENCH, clips, said, texts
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

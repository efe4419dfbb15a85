from genfix.toys.speech import RATE, transcribe
from tests.faults.speech.listening import BASICS, ENGLISH, clips, ctc, said, texts
from tests.support import assert_same_as_stock, mends

PATCH = "asr-caller-audio"


def audio():
    return {"array": clips()[0], "path": "sky.wav", "sampling_rate": RATE, "speaker": 7}


def test_near_miss_the_result_with_its_other_keys():
    assert_same_as_stock(lambda: (transcribe(audio(), chunk_length_s=30), ctc()(audio())), PATCH)


@mends(PATCH, helped_by=BASICS)
def test_one_dict_serves_twice():
    sample = audio()
    assert texts(transcribe([sample, sample])) == [said(ENGLISH)] * 2
    assert list(sample) == list(audio())
    assert sample["array"].tolist() == clips()[0].tolist()

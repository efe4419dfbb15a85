from genfix.verify.speech_toys import (
    RATE,
    transcribe,
    transcriber,
)
from tests.faults.speech.listening import ENGLISH, clips, said, texts
from tests.support import assert_same_as_stock, mends

PATCH = "asr-num-frames"


def test_near_miss_chunks_and_the_feature_extractor_itself():
    ears = transcriber().feature_extractor
    assert_same_as_stock(lambda: transcribe(clips()[0], chunk_length_s=30), PATCH)
    assert_same_as_stock(lambda: sorted(ears(clips()[0], sampling_rate=RATE, return_token_timestamps=True)), PATCH)


@mends(PATCH, helped_by=["asr-long-batch"])
def test_a_file_and_a_batch():
    assert transcribe(clips()[0]) == {"text": said(ENGLISH)}
    assert texts(transcribe([clips()[0]] * 2, batch_size=2)) == [said(ENGLISH)] * 2

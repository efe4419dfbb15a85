import genfix
from genfix.toys.speech import RATE, transcribe, transcriber
from tests.faults.speech.listening import ENGLISH, clips, said, texts
from tests.support import assert_stands_aside, mends

PATCH = "asr-num-frames"


def test_near_miss_chunks_and_the_feature_extractor_itself():
    ears = transcriber().feature_extractor
    assert_stands_aside(lambda: transcribe(clips()[0], chunk_length_s=30), PATCH)
    assert_stands_aside(lambda: sorted(ears(clips()[0], sampling_rate=RATE, return_token_timestamps=True)), PATCH)


@mends(PATCH, helped_by=["asr-long-batch"])
def test_a_file_and_a_batch():
    assert transcribe(clips()[0]) == {"text": said(ENGLISH)}
    assert texts(transcribe([clips()[0]] * 2, batch_size=2)) == [said(ENGLISH)] * 2


def test_near_miss_the_feature_extractor_after_a_pipelines_call():
    genfix.apply(PATCH)
    pipe = transcriber()
    list(pipe.preprocess(clips()[0]))
    assert_stands_aside(
        lambda: sorted(pipe.feature_extractor(clips()[0], sampling_rate=RATE, return_token_timestamps=True)), PATCH
    )

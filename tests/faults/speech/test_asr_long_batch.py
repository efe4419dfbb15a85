import pytest
import torch
from transformers.pipelines.base import ChunkPipeline

import genfix
from genfix.toys.speech import recording, transcribe, transcriber, whisper
from tests.faults.pipelines import results_in_a_list
from tests.faults.speech.listening import BASICS, ENGLISH, LONG, clips, ctc, said, texts
from tests.support import assert_same_as_stock, assert_stands_aside, hits_of, mends, only_where_needed, since, within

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


@mends(PATCH, helped_by=BASICS, faulty=within("4.44.0", "5.0.0"))
def test_a_file_that_is_a_few_samples_over_30_s():
    files = [recording(30, the=0), recording(30.001, sky=0)]
    assert texts(transcribe(files, batch_size=2, return_timestamps=True)) == [" the", " sky"]


@pytest.mark.parametrize(
    ("options", "passes"),
    [({}, [[3300, 3100], [3000, 3000]]), ({"condition_on_prev_tokens": True}, [[3300], [3000, 3000], [3100]])],
)
@mends(PATCH, helped_by=BASICS)
def test_long_files_go_together_with_a_mask_unless_each_reads_its_own_past(options, passes):
    def generate(**call):
        frames = call.get("input_features", call.get("inputs"))
        if frames is None:  # 4.40 encodes a short file before it calls generate().
            frames = torch.zeros(len(call["encoder_outputs"][0]), 1, 3000)
        mask = call["attention_mask"] if frames.shape[-1] > 3000 else torch.ones(len(frames), 3000)
        assert not (frames * (1 - mask[:, None])).any()
        seen.append(mask.long().sum(1).tolist())
        return torch.zeros(len(frames), 1).long()

    pipe, seen = transcriber(), []
    pipe.model.generate = generate
    pipe([recording(seconds) for seconds in (33, 1, 31, 2)], batch_size=4, generate_kwargs=dict(options))
    assert seen == passes


@since("4.45.0")
def test_near_miss_batches_that_stock_can_stack_count_no_hit():
    def run(*seconds):
        pipe = transcriber()
        pipe.model.generate = lambda **_: torch.zeros(len(seconds), 1).long()
        return pipe(list(map(recording, seconds)), batch_size=2)

    for seconds in ((1, 2), (31, 31), (31,)):
        assert hits_of(PATCH, lambda seconds=seconds: run(*seconds), BASICS) == 0


@only_where_needed(PATCH)
def test_short_files_beside_a_long_one_keep_their_own_inputs():
    def masks(files):
        pipe, seen = transcriber(), []
        pipe.model.generate = lambda **call: seen.append(call.get("attention_mask")) or torch.zeros(1, 1).long()
        pipe(files, batch_size=2)
        return [None if mask is None else mask.sum(1).tolist() for mask in seen]

    with genfix.patched(only=[PATCH, "asr-num-frames"]):
        assert masks([recording(2), recording(33)])[0] == masks([recording(2)])[0]


@mends(PATCH, helped_by=BASICS, faulty=not within("4.45.0"))
def test_two_long_files_of_one_length_have_a_mask():
    pipe, masks = transcriber(), []
    pipe.model.generate = lambda **call: masks.append(call["attention_mask"]) or torch.zeros(2, 1).long()
    pipe([recording(31)] * 2, batch_size=2)
    assert [mask.long().sum(1).tolist() for mask in masks] == [[3100, 3100]]


def test_near_miss_results_that_a_tracer_has_put_in_a_list():
    with results_in_a_list(ChunkPipeline):
        assert_stands_aside(lambda: transcribe(clips(), {"language": "en"}, batch_size=2, chunk_length_s=30), PATCH)

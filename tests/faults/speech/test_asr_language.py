import copy
from unittest import mock

import pytest
import torch
from transformers.pipelines.base import ChunkPipeline

import genfix
from genfix.toys.speech import recording, transcribe, transcriber
from tests.faults.pipelines import result_or_error, results_in_a_list
from tests.faults.speech.listening import BATCHING, ENGLISH, clips, said, texts
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, mends, since, within

PATCH = "asr-language"


def languages(result):
    return [chunk.pop("language") for chunk in result["chunks"]]


def test_near_miss_without_the_option():
    assert_stands_aside(lambda: transcribe(clips()[1], return_timestamps=True, chunk_length_s=30), PATCH)


@since("4.42.0")
@pytest.mark.parametrize("timed", [True, pytest.param("word", marks=since("4.43.0"))])  # Words had none before.
@mends(PATCH, helped_by=BATCHING, faulty=within("4.48.0"))
def test_each_file_of_a_batch_has_its_own_and_nothing_else_changes(timed):
    results = transcribe(clips(), return_language=True, return_timestamps=timed, batch_size=2)
    assert list(map(languages, results)) == [["english"] * 2, ["french"] * 2]
    assert results == transcribe(clips(), return_timestamps=timed, batch_size=2)


@mends(PATCH, faulty=not within("5.7.0"))
def test_a_long_file_with_the_constructors_option():
    result = transcriber(return_language=True)(recording(35, mer=0, bleue=31), return_timestamps=True)
    assert set(languages(result)) == {"french"}


@since("4.42.0")
@mends(PATCH, faulty=within("4.48.0", "5.7.0"))
def test_a_language_that_changes_between_chunks():
    audio = recording(50, the=1, mer=40)
    result = transcribe(audio, return_language=True, chunk_length_s=30)
    assert (result["text"], languages(result)) == (" the mer", ["english", "french"])


def test_results_that_are_taken_after_a_switch():
    with genfix.patched(only=[PATCH]):
        results = transcribe(torch.utils.data.Subset(clips(), [0]), return_language=True, chunk_length_s=30)
    assert texts(results) == [said(ENGLISH)]


@since("4.42.0")
@mends(PATCH, helped_by=BATCHING, faulty=within("4.48.0", "5.7.0"))
def test_a_subclass_whose_forward_names_its_parameters():
    def named(self, inputs, return_timestamps=False, return_language=None):
        return type(self).__base__._forward(self, inputs, return_timestamps)

    result = as_subclass(transcriber(), _forward=named)(clips()[1], return_language=True, return_timestamps=True)
    assert languages(result) == ["french"] * 2


@since("4.42.0")
def test_the_tokenizer_gets_the_language_before_the_tokens_and_nothing_after_them():
    def decode(outputs, **options):
        seen.append(outputs[0]["tokens"][0].tolist())
        return stocks(outputs, **options)

    genfix.apply([PATCH, *BATCHING])
    seen, pipe = [], transcriber()
    pipe.tokenizer = copy.copy(pipe.tokenizer)
    stocks, pipe.tokenizer._decode_asr = pipe.tokenizer._decode_asr, decode
    for option in (None, True):
        pipe(clips()[1], return_language=option)
    assert seen[1][-len(seen[0]) :] == seen[0]


def test_one_language_is_decoded_once():
    genfix.apply([PATCH, "asr-num-frames"])
    pipe = transcriber()
    with mock.patch.object(pipe.tokenizer, "_decode_asr", wraps=pipe.tokenizer._decode_asr) as decode:
        result = pipe(recording(4, the=0), return_language=True)
    assert (languages(result), decode.call_count) == (["english"], 1)


@since("4.48.0")  # Before that, stock repeats it without the option too.
def test_the_overlap_is_not_repeated_where_the_language_changes():
    audio = recording(50, the=1, mer=23, bleue=26)
    genfix.apply([PATCH])
    result = transcribe(audio, return_language=True, chunk_length_s=30)
    assert (result["text"], languages(result)) == (" the mer bleue", ["english", "french"])


def test_near_miss_results_that_a_tracer_has_put_in_a_list():
    with results_in_a_list(ChunkPipeline):
        assert_stands_aside(lambda: transcribe(clips()[:1], return_language=True, chunk_length_s=30), PATCH)


def test_near_miss_a_generate_of_the_users_own_that_makes_no_prompt():
    pipe = transcriber()
    pipe.model.generate = lambda **_: torch.tensor([[0, 1]])
    assert_same_as_stock(lambda: pipe(clips()[0], return_language=True, chunk_length_s=30), PATCH)


@since("4.42.0")
def test_two_languages_with_timestamps_are_decoded_once():
    genfix.apply(PATCH)
    pipe = transcriber()
    with mock.patch.object(pipe.tokenizer, "_decode_asr", wraps=pipe.tokenizer._decode_asr) as decode:
        result = pipe(
            recording(50, the=1, mer=40),
            return_language=True,
            return_timestamps=True,
            chunk_length_s=30,
            generate_kwargs={"num_beams": 1},
        )
    assert (result["text"], languages(result)[-1], decode.call_count) == (" the mer", "french", 1)


def test_near_miss_a_call_that_asks_for_segments_itself():
    options = {"return_language": True, "return_timestamps": "word", "chunk_length_s": 30}
    assert_same_as_stock(result_or_error(transcribe, clips()[1], {"return_segments": True}, **options), PATCH)

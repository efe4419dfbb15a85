import copy
from contextlib import contextmanager

import pytest
import torch
import transformers
from transformers.generation.logits_process import WhisperNoSpeechDetection

import genfix
from genfix.faults.speech.whisper_fallback_rows import fix
from genfix.toys import speech as speech_toys
from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording, whisper
from tests.faults.speech.listening import BASICS, for_english, static
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, mends, since, within

PATCH = "whisper-fallback-rows"
ENCODER_LAYERS = 2 if within("4.56.0", "4.57.0") else 0  # There a static cache has as many layers as the encoder.
RETRYING = {**SILENCE_THRESHOLDS, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5, "language": "en"}


def heard(files, model=None, **options):
    audio = features(*(recording(seconds, **words) for seconds, words in files))
    mask = torch.stack([torch.arange(audio.shape[-1]) < seconds * 100 for seconds, _ in files]).long()
    rows = (model or whisper()).generate(audio, attention_mask=mask, return_timestamps=True, **options)
    return [
        speech_toys.tokenizer().decode(row[row < len(speech_toys.WORDS)].long().unique_consecutive()) for row in rows
    ]


def test_near_miss_one_file_that_is_tried_again():
    assert_same_as_stock(
        lambda: heard([(31, {"very": 0})], temperature=(0.0, 1.0), compression_ratio_threshold=1.5), PATCH
    )


@mends(PATCH, helped_by=BASICS)
def test_silence_beside_a_retry():
    assert heard([(33, {"the": 31}), (33, {"very": 0}), (33, {"sky": 0})], **RETRYING) == [" the", " very", " sky"]


@mends(PATCH, helped_by=BASICS)
def test_beam_search_goes_on_after_a_retry():
    model, rows = whisper(), []
    model.proj_out.register_forward_hook(lambda _, __, logits: rows.append(len(logits)))
    assert heard([(33, {"very": 0, "sky": 31})], model, **RETRYING, num_beams=3) == [" very sky"]
    assert rows[-1] == 3


@mends(PATCH, helped_by=BASICS)
def test_a_hot_retry_ends_the_conditioning_of_its_own_file():
    model, prompts = whisper(), []
    model.generation_config.max_length = 64
    model.model.decoder.embed_tokens.register_forward_pre_hook(lambda _, args: prompts.append(args[0]))
    files = [(20, {"the": 0}), (65, {"sky": 0, "very": 31, "shines": 61})]
    heard(
        files,
        model,
        temperature=(0.0, 0.6),
        compression_ratio_threshold=1.5,
        condition_on_prev_tokens=True,
        language="en",
    )
    last_prompt = next(tokens for tokens in reversed(prompts) if tokens.shape[1] > 1)
    assert speech_toys.WORDS.index("very") not in last_prompt


@mends(PATCH, helped_by=BASICS)
def test_a_file_is_conditioned_though_the_first_one_is_silent():
    model, prompts = whisper(), []
    model.model.decoder.embed_tokens.register_forward_pre_hook(lambda _, args: prompts.append(args[0]))
    heard([(20, {}), (33, {"sky": 0, "shines": 31})], model, **RETRYING, condition_on_prev_tokens=True)
    assert speech_toys.WORDS.index("sky") in next(tokens for tokens in reversed(prompts) if tokens.shape[1] > 1)


@since("4.45.0")
@pytest.mark.parametrize("beams", [1, 2])
def test_silence_after_a_one_token_prompt_in_a_batch_that_a_static_cache_pads(beams):
    genfix.apply()
    files = [(33, {"the": 0, "sky": 30}), (33, {"shines": 0}), (5, {"mer": 0}), (5, {"bleue": 0})]
    model = static(for_english(whisper(ENCODER_LAYERS)))
    assert heard(files, model, **SILENCE_THRESHOLDS, num_beams=beams) == [" the sky", " shines", " mer", " bleue"]


@since("4.54.0")
def test_a_padded_try_gives_each_row_its_own_files_length():
    def note(self, outputs, heads, num_frames=None, **more):
        seen[:] = [int(frames) % 3000 for frames in num_frames]  # Some releases leave the first window in.
        return type(self).__base__._extract_token_timestamps(self, outputs, heads, num_frames=num_frames, **more)

    genfix.apply()
    seen, files = [], [(5, {"mer": 0}), (33, {"the": 0, "sky": 30}), (34, {"shines": 0, "sky": 31})]
    audio = features(*(recording(seconds, **words) for seconds, words in files))
    mask = torch.stack([torch.arange(audio.shape[-1]) < seconds * 100 for seconds, _ in files]).long()
    model = as_subclass(static(whisper(ENCODER_LAYERS)), _extract_token_timestamps=note)
    model.generate(audio, attention_mask=mask, return_timestamps=True, return_token_timestamps=True, language="en")
    assert seen == [300, 400, 400]


@pytest.mark.parametrize("ended", [1, 2])
@mends(PATCH, helped_by=BASICS)
def test_each_file_is_prompted_with_its_own_history_after_the_first_ones_have_ended(ended):
    model, prompts = whisper(), []
    model.model.decoder.embed_tokens.register_forward_pre_hook(lambda _, args: prompts.append(args[0]))
    files = [*[(20, {})] * ended, (33, {"sky": 0, "shines": 31}), (33, {"mer": 0, "bleue": 31})]
    heard(files, model, **RETRYING, condition_on_prev_tokens=True)
    last = next(tokens for tokens in reversed(prompts) if tokens.shape[1] > 1)
    assert [[speech_toys.WORDS.index(word) in row for word in ("sky", "mer")] for row in last] == [
        [True, False],
        [False, True],
    ]


def test_a_method_that_is_called_outside_a_window_stays_as_stock_has_it():
    def run():
        model = whisper()
        heard([(31, {"the": 0})], model)
        config = copy.copy(model.generation_config)
        vars(config).update(compression_ratio_threshold=9.0, logprob_threshold=None, no_speech_threshold=None)
        return model._need_fallback(torch.ones(3).long(), [], 5, None, config, 99, 0.0), fix._window.get()

    assert_same_as_stock(run, PATCH)


def test_near_miss_one_file_that_goes_on_from_its_earlier_text():
    assert_stands_aside(
        lambda: heard([(33, {"sky": 0, "shines": 31})], condition_on_prev_tokens=True, temperature=0.0), PATCH
    )


def test_near_miss_files_that_all_go_on_from_their_earlier_text():
    files = [(33, {"sky": 0, "shines": 31}), (33, {"mer": 0, "bleue": 31})]
    assert_same_as_stock(lambda: heard(files, condition_on_prev_tokens=True, temperature=0.0, language="en"), PATCH)


@contextmanager
def in_window(window):
    token = fix._window.set(window)
    try:
        yield
    finally:
        fix._window.reset(token)


def counted(function, *args, **call):
    before = genfix.hits()[PATCH]
    return function(*args, **call), genfix.hits()[PATCH] - before


def handed_on(frames, **call):
    """What `_postprocess_outputs` gets in place of these arguments, and the hits. The caller's config stays."""
    config = transformers.GenerationConfig(num_frames=frames)
    given, hits = counted(fix.postprocess_outputs, lambda _, **given: given, None, generation_config=config, **call)
    assert config.num_frames == frames
    return given.get("batch_idx_map", given["generation_config"].num_frames), hits


@pytest.mark.parametrize(
    ("files", "rows", "frames", "call", "right"),
    [
        ([0, 1, 2], [0, 1, 2], [7, 8, 9], {}, ([7, 8, 9], 0)),
        ([1, 2], [0, 1], [7, 8, 9], {}, ([8, 9], 1)),
        ([1, 2], [1], [7, 8, 9], {}, ([9], 2)),
        ([1, 2], [0, 1], [7, 8, 9], {"decoder_input_ids": torch.ones(4, 1)}, ([8, 9, 9, 9], 1)),
        ([1, 2], [0, 1], [7, 8], {}, ([7, 8], 0)),
        ([1, 2], [0, 1], 7, {}, (7, 0)),
        ([1, 2], [], [7, 8, 9], {}, ([7, 8, 9], 1)),
        ([1, 2], [1], None, {"batch_idx_map": [1, 2]}, ([2], 1)),
    ],
    ids=["all files", "one has ended", "a retry", "padded", "too few counts", "one count", "no rows", "by the map"],
)
def test_an_attempt_is_timed_with_the_lengths_of_its_own_files(files, rows, frames, call, right):
    with in_window(fix._Window(files, rows)):
        assert handed_on(frames, **call) == right
        assert handed_on(frames, **call) == right  # An override may call the method twice.


def test_near_miss_outputs_outside_a_window():
    assert handed_on([7, 8], batch_idx_map=[1]) == ([1], 0)


@pytest.mark.parametrize(
    ("prompt", "rows", "beams", "count", "right"),
    [
        (2, [0, 1], 2, 4, ([0, 1, 2, 3], 0)),
        (2, [1, 3], 2, 4, ([1, 3], 1)),
        (2, [1, 3], 2, 3, ([0, 1, 2], 0)),
        (1, [1, 3], 2, 4, ([0, 2], 1)),
        (1, [1, 3], 1, 2, ([0, 1], 0)),
        (1, [1, 3], None, 4, ([0, 1, 2, 3], 0)),
    ],
)
def test_the_chance_of_silence_is_found_by_row_or_after_a_one_token_prompt_by_beam(prompt, rows, beams, count, right):
    def judge(_, logits_processor, **__):
        seen.extend(logits_processor[1].no_speech_prob.tolist())
        return True, False

    seen, window, detector = [], fix._Window([0, 1, 2, 3], [], rows), WhisperNoSpeechDetection(0, prompt)
    detector._no_speech_prob = torch.arange(count)
    call = {"logits_processor": [len, detector], "generation_config": transformers.GenerationConfig(num_beams=1)}
    call["generation_config"].num_beams = beams
    with in_window(window):
        _, hits = counted(fix.need_fallback, judge, None, index=1, **call)
    assert (seen, hits) == right
    assert (window.next_rows, window.skipped, len(detector.no_speech_prob)) == (rows[1:], {rows[1]: False}, count)


def test_a_row_that_only_pads_a_static_cache_is_neither_retried_nor_skipped():
    with in_window(window := fix._Window([0, 1], [], [0, 1])):
        assert fix.need_fallback(lambda *_, **__: (True, True), None, index=2) == (True, True)
    assert (window.next_rows, window.skipped) == ([], {})


@pytest.mark.parametrize(
    ("flags", "segments", "histories"),
    [
        ([True, True, True], ["a", "b", "cc"], None),
        ([False, False, False], ["", "b", "cc"], None),
        ([True, True, True], ["", "b", "cc"], ["cc", "b", "cc"]),
        ([True, True, False], ["a", "b", "cc"], ["b", "b", []]),
    ],
    ids=["all go on", "none goes on", "the first file is silent", "one starts afresh"],
)
@pytest.mark.parametrize("prompts", [[7, 8, 9], torch.tensor([7, 8, 9])], ids=["shared", "by file"])
def test_each_running_file_has_its_own_history_and_prompt(flags, segments, histories, prompts):
    call = {"batch_idx_map": [1, 2], "do_condition_on_prev_tokens": flags, "current_segments": segments}
    given, hits = counted(fix.prepare_decoder_input_ids, dict, init_tokens=prompts, **call)
    assert list(given.pop("init_tokens")) == [7, 8, 9]
    right = call | {"do_condition_on_prev_tokens": [True] * 3, "current_segments": histories} if histories else call
    assert (given, hits) == (right, histories is not None)


@pytest.mark.parametrize(
    ("files", "conditions", "ends_the_beams", "hits"),
    [([0, 1], True, False, 0), ([1, 2], False, False, 0), ([1, 2], True, False, 1), ([0, 1], False, True, 1)],
)
def test_a_window_writes_its_flags_by_file_and_leaves_the_beams(files, conditions, ends_the_beams, hits):
    def decode(_, do_condition_on_prev_tokens, **__):
        config.num_beams = 1 if ends_the_beams else 3
        do_condition_on_prev_tokens[1] = False
        return "tokens", "outputs", [False, True], None, "more"

    config = transformers.GenerationConfig(num_beams=3, condition_on_prev_tokens=conditions)
    call = {"batch_idx_map": files, "generation_config": config, "do_condition_on_prev_tokens": [True] * 3}
    flags = [file != files[1] for file in range(3)]
    assert counted(fix.generate_with_fallback, decode, None, **call) == (
        ("tokens", "outputs", [False, True], flags, "more"),
        hits,
    )
    assert config.num_beams == 3

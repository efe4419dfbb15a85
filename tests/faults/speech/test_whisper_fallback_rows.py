import copy

import pytest
import torch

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

import torch

from genfix.verify import speech_toys
from genfix.verify.speech_toys import (
    SKIPPING_SILENCE,
    features,
    recording,
    whisper,
)
from tests.faults.speech.listening import BASICS
from tests.support import assert_same_as_stock, mends

PATCH = "whisper-fallback-rows"
RETRYING = {**SKIPPING_SILENCE, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5, "language": "en"}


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

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys import speech as speech_toys
from tests.support import SCORED, assert_same_as_stock, close, mends, since

PATCH = "encoder-decoder-drafts"
pytestmark = since("5.14.0")
SOURCE = [5, 6, 7, 5, 6, 8, 9]


def model_of(kind, seed=0):
    return toys.as_assistant(toys.random_model(kind, seed=seed, eos=toys.WORD_COUNT, layers=2))


def generate(model, **options):
    return model.generate(**toys.batch(model, SOURCE), max_new_tokens=12, **SCORED, **options)


@pytest.mark.parametrize(
    ("kind", "options"), [("llama", {"prompt_lookup_num_tokens": 2}), ("t5", {}), ("bart", {"num_beams": 2})]
)
def test_near_miss_no_encoder_or_no_draft(kind, options):
    model = model_of(kind)
    assert_same_as_stock(lambda: generate(model, do_sample=True, **options), PATCH)


@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
@mends(PATCH, helped_by=["assisted-stop"])
def test_tokens_and_scores_are_those_of_plain_decoding(kind, drafter):
    model = model_of(kind)
    drafts = {"prompt_lookup_num_tokens": 3} if drafter == "lookup" else {"assistant_model": model_of(kind, seed=1)}
    plain, drafted = generate(model, use_cache=False), generate(model, **drafts)
    assert drafted.sequences.tolist() == plain.sequences.tolist()
    close(torch.stack(drafted.scores), torch.stack(plain.scores), 1e-3)


@mends(PATCH)
def test_whisper_with_an_assistant():
    model, features = speech_toys.whisper(), speech_toys.features(speech_toys.recording(5, the=1, sky=2))
    assistant = speech_toys.whisper()
    toys.as_assistant(assistant)
    assert model.generate(features, assistant_model=assistant).tolist() == model.generate(features).tolist()


@mends(PATCH)
def test_the_decoders_half_is_told_once():
    class Counting(transformers.DynamicCache):
        times = 0

        def activate_past_recording(self):
            self.times += 1

    cache = transformers.EncoderDecoderCache(Counting(), Counting())
    cache.activate_past_recording()
    assert (cache.self_attention_cache.times, cache.cross_attention_cache.times) == (1, 0)


def test_the_error_of_someones_own_cache_is_not_hidden():
    class Broken(transformers.DynamicCache):
        def activate_past_recording(self):
            return self.missing

    with genfix.patched(), pytest.raises(AttributeError, match="missing"):
        transformers.EncoderDecoderCache(Broken(), transformers.DynamicCache()).activate_past_recording()

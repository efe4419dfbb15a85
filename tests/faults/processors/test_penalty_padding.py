import pytest
import torch
from transformers import LogitsProcessorList, RepetitionPenaltyLogitsProcessor

import genfix
from genfix.verify import toys
from genfix.verify.toys import EOS
from tests.support import SCORED, assert_same_as_stock, close, embedded, mends, since, within

PATCH = "penalty-padding"
PROMPTS = [[5], [6, EOS, 7], [7, EOS], [EOS, EOS, 6, 7, 6]]  # EOS is the padding, and also part of the text
OPTIONS = [
    {"repetition_penalty": 1.5},
    {"encoder_repetition_penalty": 1.5},
    {"no_repeat_ngram_size": 1},
    {"no_repeat_ngram_size": 2},
    {"encoder_no_repeat_ngram_size": 1},
    {"encoder_no_repeat_ngram_size": 2},
    {"bad_words_ids": [[EOS, 5, 8]]},
]


def scores(model, inputs, **options):
    return torch.stack(model.generate(**inputs, max_new_tokens=3, **options, **SCORED).scores, dim=1)


def assert_batched_equals_alone(model, prepare, **options):
    alone = [scores(model, prepare(toys.batch(model, prompt)), **options) for prompt in PROMPTS]
    close(scores(model, prepare(toys.batch(model, *PROMPTS)), **options), torch.cat(alone))


def test_near_miss_a_batch_without_padding_keeps_its_bits():
    model = toys.random_model(pad=EOS)
    options = {name: value for option in OPTIONS[:-1] for name, value in option.items()}
    assert_same_as_stock(lambda: scores(model, toys.batch(model, [5, EOS, 6], [EOS, 7, 7]), **options))


@since("4.43.0")
def test_near_miss_an_assistant_applies_each_processor_once():
    model = toys.random_model("llama", eos=None)
    inputs = {"input_ids": torch.tensor([[0, 0, 5, 6, 7]]), "attention_mask": torch.tensor([[0, 0, 1, 1, 1]])}
    options = {"sequence_bias": {(7,): 2.0}, "do_sample": True, "max_new_tokens": 12}
    assert_same_as_stock(
        lambda: model.generate(**inputs, **options, assistant_model=toys.random_model("llama", eos=None)),
        set(genfix.status()) - {"draft-sampling"},  # That one corrects this call's draws.
    )


def test_near_miss_the_users_own_processors_are_left_alone():
    class Halved(RepetitionPenaltyLogitsProcessor):
        def __call__(self, input_ids, scores):
            return super().__call__(input_ids, scores) / 2

    model = toys.random_model(pad=EOS)
    own = LogitsProcessorList([Halved(1.5), RepetitionPenaltyLogitsProcessor(1.2)])
    assert_same_as_stock(lambda: scores(model, toys.batch(model, *PROMPTS), logits_processor=own))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_padding_is_not_text(options):
    model = toys.random_model(eos=None, pad=EOS)
    is_faulty = not (within("5.23.0") and "repetition_penalty" in options)
    mends(PATCH, faulty=is_faulty)(assert_batched_equals_alone)(model, dict, **options)


@pytest.mark.parametrize("options", [OPTIONS[1], OPTIONS[4]], ids=str)
@mends(PATCH, helped_by=["cross-attention-mask", "encoder-penalty-rows"])
def test_a_source_padded_on_the_right_under_beams(options):
    assert_batched_equals_alone(toys.random_model("t5", eos=None, pad=EOS), dict, num_beams=2, **options)


@mends(PATCH, faulty=within("5.23.0"), helped_by=["embeds-one-token"])
def test_new_tokens_count_after_an_embedded_prompt():
    model = toys.random_model(eos=None, pad=EOS)
    assert_batched_equals_alone(model, lambda inputs: embedded(model, inputs), repetition_penalty=1.5)


@mends(PATCH)
def test_ngrams_reach_across_a_gap_in_the_prompt():
    model = toys.random_model(eos=None)
    gapped = {"input_ids": torch.tensor([[5, 0, 0, 6, 5]]), "attention_mask": torch.tensor([[1, 0, 0, 1, 1]])}
    assert scores(model, gapped, no_repeat_ngram_size=2)[0, 0].isneginf().nonzero().tolist() == [[6]]

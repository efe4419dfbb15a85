import math

import pytest
import torch
import transformers
from transformers import LogitsProcessorList, RepetitionPenaltyLogitsProcessor

import genfix
from genfix import toys
from genfix.faults.logits_processors.penalty_padding.fix import _padding_token
from genfix.toys import EOS
from tests.harm.neighbours import tracers
from tests.support import (
    SCORED,
    assert_identical,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    embedded,
    mends,
    since,
    within,
)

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


@pytest.mark.skipif(not within("4.56.0", "5.23.0"), reason="no custom loop, or stock hides the padding by row too")
def test_near_miss_a_custom_loop_that_fills_its_rows_from_the_unpadded_input():
    def one_step(model, input_ids, logits_processor, **_):
        rows = input_ids[-1:].repeat(2, 1)
        return logits_processor(rows, model(rows).logits[:, -1])

    model = toys.random_model()
    options = {"repetition_penalty": 3.0, "no_repeat_ngram_size": 2, "max_new_tokens": 1, "custom_generate": one_step}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, [9], [7, 5, 6, 7]), **options), PATCH)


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


def seeded_model(mask, kind="gpt2", width=None, **options):
    """What generate() builds for a prompt with this mask."""
    config = transformers.GenerationConfig(**{"num_beams": 1, **options})
    config._eos_token_tensor, mask = None, torch.as_tensor(mask)
    call = {"encoder_input_ids": torch.ones(2, 4).long(), "model_kwargs": {"attention_mask": mask}}
    call |= {"input_ids_seq_length": 4 if width is None else width, "prefix_allowed_tokens_fn": None}
    return toys.random_model(kind)._get_logits_processor(config, **call, logits_processor=LogitsProcessorList())


MASK = [[0, 1, 0, 1], [0, 1, 1, 1]]


def banned_by_definition(row, is_text, size):
    text = [token for token, kept in zip(row, is_text + [1] * len(row), strict=False) if kept]
    ending = text[len(text) - size + 1 :]
    return sorted(
        {text[at + size - 1] for at in range(len(text) - size + 1) if text[at : at + size - 1] == ending} - {3}
    )


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("mask", [MASK, [[0, 0, 1, 1], [1, 1, 1, 1]]])
@pytest.mark.parametrize("is_traced", [False, True])
def test_ngram_bans_follow_their_definition(size, mask, is_traced):
    """Id 3 lies beyond the scores, as a picture's placeholder may. Stock cannot take it under a tracer."""
    target = [(transformers.NoRepeatNGramLogitsProcessor, "__call__" if is_traced else "__init__")]
    with tracers("bare", lambda _, run, *__: run(), target), genfix.patched(PATCH):
        processors = seeded_model(mask, no_repeat_ngram_size=size)
        for length in (4, 5, 9):
            ids, before = (
                torch.tensor([0, 0, 0, 2, 1 if is_traced else 3])[torch.randint(5, (40, length))],
                torch.randn(40, 3),
            )
            right = before.clone()
            for row in range(40):
                right[row, banned_by_definition(ids[row].tolist(), mask[row // 20], size)] = -math.inf
            assert_identical(processors(ids, before), right)


@pytest.mark.parametrize("mask", [MASK, [[1, 1, *row] for row in MASK], [row for row in MASK for _ in range(2)]])
@mends(PATCH)
def test_a_mask_that_covers_a_cache_or_is_expanded_for_beams(mask):
    ids = torch.tensor([[0, 1, 2, 3], [0, 1, 2, 3]]).repeat_interleave(2, 0)
    bans = seeded_model(mask, no_repeat_ngram_size=1, num_beams=2)(ids, torch.zeros(4, 4)).isneginf()
    assert bans.int().tolist() == [row for row in MASK for _ in range(2)]


@pytest.mark.parametrize(
    ("mask", "width"),
    [([[1] * 4] * 2, 4), ([[0, 1, 1]] * 2, 4), ([MASK, MASK], 2), (MASK + MASK[:1], 4), (MASK, 0)],
    ids=["no padding", "too short", "three dimensions", "other rows", "no prompt"],
)
def test_near_miss_a_mask_that_says_nothing_of_the_prompt(mask, width):
    ids = torch.arange(4).expand(2, 4)
    assert_stands_aside(lambda: seeded_model(mask, width=width, no_repeat_ngram_size=1)(ids, torch.zeros(2, 4)), PATCH)


@pytest.mark.parametrize("shape", [(2, 3), (3, 4)])
def test_near_miss_ids_that_cannot_be_the_prompts_rows(shape):
    ids = torch.arange(shape[1]).expand(shape)
    assert_same_as_stock(lambda: seeded_model(MASK, no_repeat_ngram_size=1)(ids, torch.zeros(shape[0], 4)), PATCH)


@mends(PATCH)
def test_padding_matches_no_prefix_and_real_tokens_still_do():
    biases = {(0, 2, 3, 0): 1.0, (1, 2, 3, 1): 1.0, (2, 3, 2): 1.0}
    processors = seeded_model([[0, 0, 1, 1], [1, 1, 1, 1]], sequence_bias=biases)
    assert processors(torch.tensor([[0, 0, 2, 3]] * 2), torch.zeros(2, 4)).tolist() == [[0, 0, 1, 0], [1, 0, 1, 0]]


def test_near_miss_an_encoder_decoders_own_prompt_has_no_padding():
    ids = torch.arange(4).expand(2, 4)
    assert_stands_aside(lambda: seeded_model(MASK, "t5", no_repeat_ngram_size=1)(ids, torch.zeros(2, 4)), PATCH)


def test_near_miss_the_scores_of_a_padded_row_after_its_end():
    def run():
        model = toys.scripted_model("one two </s>")
        inputs = toys.batch(model, toys.tokens("two"), toys.tokens("yes no maybe three four"))
        return model.generate(**inputs, no_repeat_ngram_size=2, max_new_tokens=4, **SCORED).scores

    assert_same_as_stock(run, PATCH)


@mends(PATCH)
def test_a_prompt_whose_second_half_is_padding():
    model, ids = toys.random_model(eos=None), torch.tensor([[5, 6, 7, 7]])
    inputs = {"input_ids": ids, "attention_mask": torch.tensor([[1, 1, 0, 0]])}
    plain, penalised = (scores(model, inputs, repetition_penalty=penalty)[0, 0] for penalty in (1.0, 1.5))
    assert (plain != penalised).nonzero().flatten().tolist() == [5, 6]


@mends(PATCH)
def test_the_ban_passes_over_padding_until_a_row_has_ended():
    model = toys.random_model(eos=EOS, pad=EOS)
    model.lm_head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, torch.tensor([EOS]), -50))
    batched = scores(model, toys.batch(model, [5], [6, 7, 8]), no_repeat_ngram_size=1)
    close(batched[:1], scores(model, toys.batch(model, [5]), no_repeat_ngram_size=1))


@pytest.mark.parametrize(
    ("kind", "prompt", "token"),
    [("gpt2", [0, 5], 0), ("gpt2", [4, 5], None), ("gpt2", [0, 0, 5], None), ("t5", [0, 5], None)],
)
def test_padding_is_known_by_its_id_only_in_a_decoders_own_prompt(kind, prompt, token):
    model = toys.random_model(kind)
    call = {"encoder_input_ids": torch.tensor([prompt]), "generation_config": model.generation_config}
    assert _padding_token(model, call, torch.tensor([[False, True]])) == token

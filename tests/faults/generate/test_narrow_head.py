import math
from types import SimpleNamespace

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys.caches import cache_of
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    embedded,
    mends,
    raises_in_a_kernel,
    since,
    within,
)

PATCH = "narrow-head"
WIDTH = 20


def narrow():
    model = toys.random_model("llama")
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight[:WIDTH])
    model.lm_head.out_features = WIDTH
    return model


def masked():
    """The oracle: a whole head, whose extra tokens are masked."""
    model = toys.random_model("llama")
    extra = torch.arange(WIDTH, toys.WORD_COUNT)
    model.lm_head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, extra, -math.inf))
    return model


def generate(model, prompt, **options):
    return model.generate(**toys.batch(model, prompt), max_new_tokens=5, **options, **SCORED)


def assert_as_if_masked(prompt, **options):
    output, right = (generate(model, prompt, **options) for model in (narrow(), masked()))
    assert output.sequences.tolist() == right.sequences.tolist()
    close(torch.stack(output.scores), torch.stack(right.scores)[..., :WIDTH])


def test_near_miss_the_prompts_last_id_is_the_heads_last():
    assert_stands_aside(lambda: generate(narrow(), [5, WIDTH - 1], encoder_repetition_penalty=1.5), PATCH)


def test_near_miss_a_whole_head():
    assert_stands_aside(lambda: generate(masked(), [5, 25], repetition_penalty=1.5, num_beams=2), PATCH)


def test_near_miss_a_ban_that_never_meets_the_extra_token():
    assert_same_as_stock(lambda: generate(narrow(), [25, 5], no_repeat_ngram_size=3), PATCH)


@pytest.mark.parametrize("options", [{"encoder_repetition_penalty": 1.5}, {"encoder_no_repeat_ngram_size": 2}])
@mends(PATCH)
def test_a_reader_of_the_source_passes_over_an_extra_token(options):
    assert_as_if_masked([5, WIDTH, 5], **options)


@pytest.mark.parametrize("options", [{"repetition_penalty": 1.5}, {"no_repeat_ngram_size": 2}])
@mends(PATCH, faulty=not within("5.18.0"))
def test_a_reader_of_the_text_passes_over_an_extra_token(options):
    assert_as_if_masked([5, 25, 5], **options)


@mends(PATCH, faulty=within("4.50.0", "5.18.0"))
def test_beams_have_the_scores_of_the_head():
    assert_as_if_masked([5, 9], num_beams=3, num_return_sequences=2)


@raises_in_a_kernel
def test_near_miss_an_id_beyond_the_embeddings_is_stocks_to_report():
    def error():
        with pytest.raises(IndexError):
            generate(masked(), [5, 10**4], encoder_repetition_penalty=1.5)

    assert_stands_aside(error, PATCH)


def test_near_miss_an_encoder_decoder():
    model = toys.random_model("t5")
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight[:WIDTH])
    model.lm_head.out_features = WIDTH
    assert_stands_aside(lambda: generate(model, [5, 25], repetition_penalty=1.5), PATCH)


@mends(PATCH, faulty=within("4.50.0", "5.18.0"))
def test_beams_that_return_no_scores():
    output, right = (toys.answers(model, "the sky", num_beams=2, max_new_tokens=3) for model in (narrow(), masked()))
    assert output == right


@pytest.mark.parametrize("head", [None, torch.nn.Identity(), SimpleNamespace(out_features=(4, 5))], ids=type)
def test_near_miss_a_head_of_unknown_size(head):
    model = as_subclass(toys.random_model("llama"), get_output_embeddings=lambda _: head)
    assert_stands_aside(lambda: generate(model, [5, 25], encoder_repetition_penalty=1.5, num_beams=2), PATCH)


def test_near_miss_a_penalty_after_embeddings_alone():
    model = narrow()
    inputs = embedded(model, toys.batch(model, [5, 25]))
    assert_stands_aside(lambda: model.generate(**inputs, repetition_penalty=1.5, max_new_tokens=3), PATCH)


@since("4.49.0")
@raises_in_a_kernel
def test_stocks_error_stays_where_the_cache_would_be_misread():
    model = narrow()
    cache = cache_of(model, [5, 6, 7, 25, 9, 8])
    with genfix.patched(only=PATCH), pytest.raises((RuntimeError, IndexError), match="out of bounds"):
        generate(model, [5, 6, 7, 25], encoder_repetition_penalty=1.5, **cache)


@since("4.49.0")
@raises_in_a_kernel
def test_stocks_error_stays_where_drafts_would_be_wrong():
    model = narrow()
    model.base_model.prompt_length = 2  # It passes for CPM-Ant's soft prompt, which drafts do not allow for.
    with genfix.patched(only=PATCH), pytest.raises((RuntimeError, IndexError), match="out of bounds"):
        generate(model, [5, 25, 6], encoder_repetition_penalty=1.5, prompt_lookup_num_tokens=2)


@since("4.49.0")
@mends(PATCH, helped_by=["assisted-stop"])
def test_a_penalty_beside_drafts():
    assert_as_if_masked([5, 25, 6], encoder_repetition_penalty=1.5, prompt_lookup_num_tokens=2)


@pytest.mark.skipif(not within("4.53.0"), reason="stock knows this model's head from there")
def test_near_miss_a_model_whose_narrow_head_stock_knows():
    config = transformers.ImageGPTConfig(vocab_size=9, n_embd=8, n_layer=1, n_head=1, n_positions=8)
    model = transformers.ImageGPTForCausalImageModeling(config).eval()
    assert_stands_aside(lambda: model.generate(torch.tensor([[8]]), num_beams=2, max_new_tokens=2), PATCH)

import math

import pytest
import torch

from genfix import toys
from tests.support import (
    SCORED,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    mends,
    raises_in_a_kernel,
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

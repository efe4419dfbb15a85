import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys.pipelines import seeded_model
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    mends,
    since,
    within,
)

PATCH = "decoder-layers"


def t5(encoder, decoder):
    sizes = {"vocab_size": 24, "d_model": 8, "d_kv": 4, "d_ff": 8, "num_heads": 2}
    config = transformers.T5Config(num_layers=encoder, num_decoder_layers=decoder, decoder_start_token_id=0, **sizes)
    return seeded_model(transformers.T5ForConditionalGeneration, config)


def scores(model, **options):
    inputs = toys.batch(model, [5, 6, 7], [8])
    return torch.stack(model.generate(**inputs, min_new_tokens=4, max_new_tokens=4, **options, **SCORED).scores)


@pytest.mark.parametrize("encoder", [2, 3])
def test_near_miss_the_encoder_is_as_deep(encoder):
    assert_stands_aside(lambda: scores(t5(encoder, 2)), PATCH)


@pytest.mark.parametrize("beams", [1, 2])
@mends(PATCH, faulty=not within("5.0.0", "5.1.0"))
def test_the_scores_are_those_with_no_cache(beams):
    close(scores(t5(1, 3), num_beams=beams), scores(t5(1, 3), num_beams=beams, use_cache=False))


@since("4.56.0")
@mends(PATCH)
def test_a_static_cache_serves_two_calls():
    model = t5(1, 3)
    for _ in range(2):
        close(scores(model, cache_implementation="static"), scores(model, use_cache=False))


@since("5.1.0")
def test_stocks_error_stays_where_chunks_would_lose_the_sources_mask():
    with genfix.patched(), pytest.raises(IndexError):
        scores(t5(1, 3), prefill_chunk_size=2)

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.toys.pipelines import seeded_model
from tests.faults.caches.calls import CACHE
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    fails,
    hits_of,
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


@since("4.56.0")
def test_near_miss_the_callers_own_cache_is_not_extended():
    model = t5(1, 3)
    cache = transformers.EncoderDecoderCache(*(transformers.DynamicCache() for _ in range(2)))
    for half in (cache.self_attention_cache, cache.cross_attention_cache):
        half.layers.append(transformers.cache_utils.DynamicLayer())
    assert not hits_of(PATCH, lambda: scores(model, **{CACHE: cache}))


@since("4.57.0")
def test_near_miss_layers_of_two_kinds_do_not_tell_which_ones_are_missing():
    model = t5(2, 3)
    vars(model.config).update(layer_types=["sliding_attention", "full_attention"], sliding_window=20)
    assert_stands_aside(lambda: fails(scores, model), PATCH)

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.assisted_decoding.sliding_window_drafts.fix import _default_cache, _sliding_layers
from genfix.support.cache.sliding_layers import restore_sliding_layer, to_full_layer
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    STEPS,
    assert_as_in_one_pass,
    assert_as_without_a_cache,
    cache_of,
    generate,
    model_of,
    new_tokens_alone,
)
from tests.support import assert_same_as_stock, mends, needs, only_where_needed, since, within

PATCH = "sliding-window-drafts"
pytestmark = since("4.56.0")


def windowed_cache(model):
    return {CACHE: transformers.DynamicCache(config=model.config)}


@pytest.mark.parametrize(("window", "options"), [(4, []), (64, ["lookup"]), (64, ["assistant"])])
def test_near_miss_no_draft_reaches_the_window(window, options):
    model = model_of("mistral", sliding_window=window)

    def run():
        output = generate(model, *options, **windowed_cache(model))[1]
        return output, output[CACHE].is_sliding

    assert_same_as_stock(run, PATCH)


def test_near_miss_a_text_that_ends_before_the_window_with_an_assistant_that_has_one():
    model, assistant = (model_of("mistral", seed, sliding_window=40) for seed in (0, 1))
    ends = {"eos_token_id": list(range(2, toys.WORD_COUNT, 2)), "max_new_tokens": 50}
    assert_same_as_stock(lambda: generate(model, assistant_model=assistant, do_sample=True, **ends)[1], PATCH)


@pytest.mark.parametrize("kind", ["mistral", "gemma2"])
@pytest.mark.parametrize("drafter", ["lookup", "assistant"])
@mends(PATCH, helped_by=["assisted-stop"])
def test_the_callers_cache(kind, drafter):
    model = model_of(kind)
    assert_as_without_a_cache(model, drafter, **windowed_cache(model), cache_implementation=None)


@pytest.mark.parametrize("kind", ["mistral", "gemma2"])
def test_the_default_caches_of_model_and_assistant(kind):
    genfix.apply([PATCH, "assisted-stop"])  # On most releases, stock makes these caches with no window.
    assert_as_without_a_cache(model_of(kind), assistant_model=model_of(kind, seed=1))


@mends(PATCH, helped_by=["assisted-stop", "reused-cache"])
def test_a_cached_prefix_within_the_window():
    model = model_of("mistral", sliding_window=8)
    cache = cache_of(model, toys.batch(model, LONG), 5)
    assert_as_without_a_cache(model, "lookup", **{CACHE: cache})
    assert cache.get_seq_length() == len(LONG) + STEPS - 1


@mends(PATCH, helped_by=["assisted-stop", "reused-cache"])
def test_a_cache_that_has_passed_the_window():
    assert_as_without_a_cache(model_of("mistral"), "prefix", "assistant")


@mends(PATCH, helped_by=["assisted-stop"])
def test_only_the_draft_reaches_the_window():
    model = model_of("mistral", sliding_window=len(LONG) + STEPS + 1)
    assert_as_in_one_pass(model, LONG, prompt_lookup_num_tokens=7, **windowed_cache(model))


@only_where_needed(PATCH)
@pytest.mark.parametrize(("window", "held"), [(4, 3), (14, 13), (16, 14)])
def test_the_cache_has_its_window_again_and_serves_the_next_turn(window, held):
    genfix.apply()
    model = model_of("mistral", sliding_window=window)
    cache = windowed_cache(model)
    layers = list(cache[CACHE].layers)
    chat = assert_as_in_one_pass(model, LONG, prompt_lookup_num_tokens=3, **cache).sequences[0].tolist()
    assert cache[CACHE].layers == layers
    assert [(layer.get_seq_length(), layer.keys.shape[2]) for layer in layers] == [(14, held)] * 2
    assert_as_in_one_pass(model, [*chat, 8], **cache)


@only_where_needed(PATCH)
def test_an_offloaded_layer_keeps_the_device_that_it_computes_on():
    layer, states = windowed_cache(model_of("mistral"))[CACHE].layers[0], torch.zeros(1, 2, 5, 8)
    layer.update(states.to("meta"), states.to("meta"))
    layer.keys = layer.values = states[:, :, :3]  # as `offload` leaves them
    whole = to_full_layer(layer)
    whole.prefetch()
    assert (whole.keys.device.type, whole.get_seq_length()) == ("meta", 5)
    restore_sliding_layer(layer, whole)
    assert (layer.device.type, layer.keys.shape[2]) == ("meta", 3)


@only_where_needed(PATCH)
def test_stocks_error_stands_with_only_the_new_tokens():
    genfix.apply()
    where = {"attention_mask": torch.ones(1, len(LONG)).long(), "assistant_model": model_of("llama")}
    if within("4.56.0", "5.3.0"):
        where = {"cache_position": torch.arange(1, len(LONG)), **where}
    with pytest.raises(ValueError, match="Cannot `crop`"):
        new_tokens_alone(model_of("mistral"), LONG[:1], LONG[1:], **where)[1]()


@pytest.mark.skipif(not within("5.3.0", "5.15.0"), reason="elsewhere stock has another error for this, or none")
@pytest.mark.parametrize(("skip", "words"), [(["reused-cache"], "Cannot `crop`"), ([], "cannot be taken out")])
def test_an_error_stays_where_the_cache_holds_the_whole_prompt(skip, words):
    with genfix.patched(skip=skip), pytest.raises(ValueError, match=words):
        generate(model_of("mistral"), "whole", "assistant")


@pytest.mark.parametrize(("max_length", "layers"), [(3, []), (4, [0])])
def test_only_the_sliding_layers_that_a_call_can_fill_and_stock_cannot_crop_are_swapped(max_length, layers):
    (cache,) = windowed_cache(model_of("gemma2")).values()
    assert list(_sliding_layers(cache, max_length)) == (layers if needs(PATCH) else [])


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("kind", "window", "gets_one"),
    [
        ("llama", None, False),
        ("llama", "sliding_window", True),
        ("llama", "attention_chunk_size", True),
        ("t5", "sliding_window", False),
    ],
)
def test_a_cache_is_made_before_the_loop_only_for_a_decoder_with_a_window(kind, window, gets_one):
    model = toys.random_model(kind)
    vars(model.config).update({window: 4} if window else {})
    cache = _default_cache(model)
    assert cache.is_sliding == [True] if gets_one else cache is None

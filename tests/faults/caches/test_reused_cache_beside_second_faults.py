"""Where a cache may be repeated or cropped, and where stock's error hides another fault and so must stay."""

import copy

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.faults.caches.reused_cache import limits
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import (
    CACHE,
    LONG,
    assert_as_in_one_pass,
    assert_as_without_a_cache,
    cache_of,
    generate,
    model_of,
    new_tokens_alone,
)
from tests.faults.caches.loops import cache_of_ones, loop_call, with_a_soft_prompt
from tests.faults.caches.pictures import FIRST, families
from tests.support import SCORED, as_subclass, assert_identical, assert_stands_aside, close, fails, mends, since, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

PATCH = "reused-cache"
pytestmark = since("4.41.0")
COUNTS_NEW_TOKENS = within("5.3.0")
LOOKUP = {"prompt_lookup_num_tokens": 2, "eos_token_id": 99}


@since("4.49.0")
def test_near_miss_drafts_for_two_rows():
    model = model_of("llama")
    assert_stands_aside(lambda: fails(generate, model, "padded", "whole", "lookup"), PATCH)


@pytest.mark.skipif(not within("4.49.0", "5.3.0"), reason="later, GIT takes several tokens after its cache")
def test_near_miss_drafts_on_a_model_that_takes_one_token_at_a_time():
    model = toy("git as CAUSAL_LM")
    assert_stands_aside(lambda: fails(new_tokens_alone(model, LONG[:4], LONG, **LOOKUP)[1]), PATCH)


@since("5.27.0")
@mends(PATCH)
def test_beams_from_as_many_new_tokens_as_cached_ones_with_their_positions():
    model, positions = model_of("llama"), torch.arange(3, 6)[None]
    output = new_tokens_alone(model, LONG[:3], LONG[3:6], position_ids=positions, num_beams=2)[1]()
    close(output.scores[0][0], model(torch.tensor([LONG[:6]])).logits[0, -1].log_softmax(-1))


def continues(model, cached, length, masked=None, options=None, **arguments):
    call = loop_call(cache_of_ones(cached), masked, options, **arguments)
    if masked is None:  # 5.x drops a mask of ones, and keeps its length.
        call["generation_config"]._mask_length = length
    return limits.stock_continues_correctly(model, torch.tensor([LONG[:length]]), call, cached)


@pytest.mark.parametrize(
    ("length", "masked", "is_right"),
    [(4, 4, True), (6, 6, True), (3, 3, False), (2, 2, False), (2, 5, COUNTS_NEW_TOKENS), (2, 4, False), (2, 6, False)],
)
def test_after_three_cached_tokens_the_mask_must_cover_exactly_the_whole_text(length, masked, is_right):
    assert continues(toy("llama"), 3, length, masked) is is_right


@pytest.mark.parametrize(
    ("positions", "masked", "size", "is_right"),
    [
        ([[3, 4, 5]], None, None, True),
        ([[3, 4, 5]], 3, None, False),
        ([[3, 4, 5]], None, 2, False),
        ([[3, 4, 5, 6]], None, None, False),
        ([[3, 4, 5], [2, 3, 4]], None, None, False),
    ],
    ids=["alone", "with a short mask", "with chunks", "more than are cached", "after padding"],
)
def test_positions_alone_do_for_as_many_new_tokens_as_cached_ones(positions, masked, size, is_right):
    positions, options = torch.tensor(positions), {"prefill_chunk_size": size}
    assert continues(toy("llama"), 3, positions.shape[1], masked, options, position_ids=positions) is is_right


@pytest.mark.parametrize(("new", "is_right"), [(1, True), (2, COUNTS_NEW_TOKENS)])
def test_git_goes_on_from_one_token_and_from_5_3_from_several(new, is_right):
    model = toy("llama")
    model.config.model_type = "git"
    assert continues(model, 3, 3 + new, 3 + new) is is_right


def test_a_state_on_the_modules_is_not_repeated_with_the_cache():
    assert not continues(toy("recurrent_gemma"), 3, 4, 4)


def test_a_models_own_fault_stays_behind_stocks_error():
    model = toy("llama")
    model.config.model_type = "kosmos-2.5"
    assert [continues(model, 3, 4, 4, {"guidance_scale": scale}) for scale in (None, 2.0)] == [True, False]


@since("4.49.0")
@pytest.mark.parametrize(
    ("length", "masked", "size", "is_right"),
    [
        (4, 4, None, True),
        (4, 4, 4, True),
        (4, 4, 3, False),
        (5, 5, None, False),
        (3, 3, None, False),
        (4, 9, None, False),
    ],
)
def test_a_soft_prompt_goes_on_only_from_one_new_token_in_one_pass(length, masked, size, is_right):
    said = continues(with_a_soft_prompt("llama"), 5, length, masked, {"prefill_chunk_size": size})
    assert said is (is_right and COUNTS_NEW_TOKENS)


@since("4.49.0")
@mends(PATCH)
def test_beams_on_a_model_whose_preparation_needs_an_argument_of_the_users_own():
    def prepare(self, input_ids, **kwargs):
        return type(self).__base__.prepare_inputs_for_generation(self, input_ids, **kwargs) | {"own": kwargs["own"]}

    model = as_subclass(
        model_of("llama"), prepare_inputs_for_generation=prepare, _validate_model_kwargs=lambda *_: None
    )
    assert_as_without_a_cache(model, "prefix", "beams", own=True)


@since("5.24.0")
@families("qwen2-vl")
@pytest.mark.parametrize(("spare", "is_stale", "hides_one"), [(-1, True, True), (0, True, False), (-1, False, False)])
def test_a_static_cache_that_overflows_hides_the_offset_of_another_call(family, spare, is_stale, hides_one):
    model, inputs = toy(family), encoded(FAMILIES[family], [spelled(FAMILIES[family], FIRST)])
    cached = inputs["input_ids"].shape[1]
    ids = torch.cat([inputs["input_ids"], torch.tensor([[8, 13]])], dim=1)
    cache = transformers.StaticCache(model.config, cached + ids.shape[1] + spare)
    model.generate(**inputs, **{CACHE: cache}, max_new_tokens=1)
    model.model.rope_deltas = model.model.rope_deltas + is_stale
    assert limits.overflow_hides_a_fault(model, ids, loop_call(cache), cached) is hides_one


@since("5.27.0")
@pytest.mark.parametrize("has_sinks", [False, True])
def test_a_lone_token_may_attend_to_its_cached_copy_unless_a_sink_takes_a_share(has_sinks):
    model, ids = toy("gpt_oss as CAUSAL_LM" if has_sinks else "mistral"), torch.tensor([[5]])
    model(ids, **{CACHE: (cache := transformers.StaticCache(model.config, 20))})
    genfix.apply(PATCH)
    if has_sinks:
        with pytest.raises(ValueError, match="cannot be taken out"):
            model.generate(ids, **{CACHE: cache}, max_new_tokens=1)
    else:
        close(model.generate(ids, **{CACHE: cache}, max_new_tokens=1, **SCORED).scores[0], model(ids).logits[:, -1])


@since("4.49.0")
def test_the_users_own_error_amid_drafts_stays_as_it_is():
    def refuse(ids, scores):
        if cache.get_seq_length() > 5:
            raise RuntimeError("the user's own")
        return scores

    model = model_of("llama")
    cache = cache_of(model, toys.batch(model, LONG), 5)
    with genfix.patched(only=PATCH), pytest.raises(RuntimeError, match="the user's own"):
        generate(model, "lookup", **{CACHE: cache}, logits_processor=[refuse])


@pytest.mark.skipif(not within("5.5.0", "5.13.0"), reason="only here does this hybrid read the prompt from no state")
@genfix.patched(only=[PATCH])  # `recurrent-turn` would read the prompt again.
def test_a_hybrids_second_token_beside_its_whole_prompt_is_refused_and_the_cache_stays():
    model = toy("bamba")
    inputs = toys.batch(model, LONG)
    cache = model.generate(**inputs, max_new_tokens=1, **SCORED)[CACHE]

    def states():
        return [value.clone() for layer in cache.layers for value in vars(layer).values() if torch.is_tensor(value)]

    before, ending = states(), {"max_new_tokens": 3, "eos_token_id": list(range(64)), **SCORED}
    first = model.generate(**inputs, **{CACHE: copy.deepcopy(cache)}, **ending)
    close(torch.cat(first.scores), model(**inputs).logits[:, -1])
    with pytest.raises(ValueError, match="the cache holds 10 tokens and the prompt has 10"):
        model.generate(**inputs, **{CACHE: cache}, max_new_tokens=3)
    assert_identical(states(), before)


@pytest.mark.skipif(not within("4.46.0", "4.56.0"), reason="only here does DoLa run a pass on no tokens")
@mends(PATCH)
def test_dolas_error_on_a_static_cache_of_the_whole_prompt_is_explained():
    model = model_of("llama")
    inputs = toys.batch(model, LONG)
    model(
        **inputs,
        **{CACHE: (cache := transformers.StaticCache(config=model.config, max_batch_size=1, max_cache_len=40))},
    )
    with pytest.raises(ValueError, match="the cache holds 10 tokens and the prompt has 10"):
        model.generate(**inputs, **{CACHE: cache}, max_new_tokens=3, dola_layers=[0])


@pytest.mark.skipif(not within("5.5.0", "5.15.0"), reason="only here do these models forget a part of their state")
@pytest.mark.parametrize(("name", "length"), [("jamba", 8), ("lfm2", 2)])
@genfix.patched(only=[PATCH])
def test_a_hybrid_whose_first_token_would_be_wrong_is_refused_at_once(name, length):
    model = toy(name)
    inputs = toys.batch(model, LONG[:length])
    cache = model.generate(**inputs, max_new_tokens=1, **SCORED)[CACHE]
    with pytest.raises(ValueError, match=f"the cache holds {length} tokens"):
        model.generate(**inputs, **{CACHE: cache}, max_new_tokens=3, eos_token_id=list(range(64)))


@since("5.18.0")
@mends(PATCH)
def test_drafts_after_one_cached_token_are_refused_if_they_give_a_second():
    model, cache = toy("llama"), type("Own", (transformers.DynamicCache,), {})()
    inputs = toys.batch(model, [5])
    model(**inputs, **{CACHE: cache})
    with pytest.raises(ValueError, match="the cache holds 1 tokens"):
        model.generate(**inputs, **{CACHE: cache}, max_new_tokens=4, **LOOKUP)
    assert_as_in_one_pass(model, LONG, **{CACHE: cache})

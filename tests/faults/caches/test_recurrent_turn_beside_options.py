"""A recurrent model's turn beside drafts, chunks, a soft prompt or `use_cache=False`."""

import pytest
import torch

import genfix
from genfix import toys
from genfix.faults.caches.recurrent_turn import limits
from genfix.support.cache.recurrent_state import tokens_read_into
from tests.faults.caches.calls import (
    CACHE,
    LONG,
)
from tests.faults.caches.loops import cache_of_ones, left_by_generate, loop_call, with_a_soft_prompt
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
from tools.search.models.toys import adapted, toy

PATCH = "recurrent-turn"
pytestmark = since("4.49.0")
COUNTS_NEW_TOKENS = within("5.3.0")


def turn_after(model, cached, ids, **options):
    cache = model.generate(input_ids=torch.tensor([cached]), max_new_tokens=1, **SCORED)[CACHE]
    return model.generate(**toys.batch(model, ids), **{CACHE: cache, "max_new_tokens": 2, **SCORED, **options}).scores


def softly_prompted():
    pytest.importorskip("peft")
    return adapted(toy("jamba"), "soft prompt")


@since("5.5.0")
def test_near_miss_one_new_token_after_a_soft_prompt():
    model = softly_prompted()
    assert_stands_aside(lambda: turn_after(model, LONG[:5], LONG[:6]), PATCH)


@pytest.mark.skipif(not within("5.5.0", "5.21.0"), reason="only there do chunks feed a lone id again")
def test_near_miss_chunks_feed_a_lone_token_to_a_model_without_positions():
    assert_stands_aside(lambda: turn_after(toy("jamba"), LONG[:5], [8], prefill_chunk_size=2), PATCH)


@pytest.mark.skipif(not within("5.5.0", "5.21.0"), reason="only there do chunks feed a lone id again")
def test_chunks_do_not_put_a_lone_token_at_position_0():
    with genfix.patched(), pytest.raises(ValueError, match="the cache holds 5 tokens and the prompt has 1"):
        turn_after(toy("lfm2"), LONG[:5], [8], prefill_chunk_size=2)


@since("5.5.0")
@pytest.mark.parametrize(("length", "beams"), [(7, 1), (6, 2)])
@mends(PATCH)
def test_a_prompt_is_read_again_with_its_soft_prompt(length, beams):
    model = softly_prompted()
    right = model.generate(**toys.batch(model, LONG[:length]), max_new_tokens=2, num_beams=beams, **SCORED).scores
    close(torch.stack(turn_after(model, LONG[:5], LONG[:length], num_beams=beams)), torch.stack(right), 1e-3)


@mends(PATCH)
def test_a_longer_cache_that_is_switched_off_is_emptied_for_a_call_of_one_step():
    model = toy("jamba")
    (scores,) = turn_after(model, LONG[:6], LONG[:5], use_cache=False, max_new_tokens=1)
    close(scores, model(torch.tensor([LONG[:5]])).logits[:, -1], 1e-3)


@pytest.mark.skipif(within("4.54.0", "4.55.4"), reason="there the cache's length counts a hit")
def test_a_longer_cache_that_is_switched_off_is_left_to_stock_if_more_steps_follow():
    assert_stands_aside(lambda: fails(turn_after, toy("jamba"), LONG[:6], LONG[:5], use_cache=False), PATCH)


def keeps_its_drafts(model, cached, ids, masked=None, options=None, **arguments):
    """For a call with drafts, which the patch would otherwise leave out."""
    cache = left_by_generate(model, LONG[:cached]) if cached else None
    call = loop_call(cache, masked or len(ids), options, **arguments)
    return limits.plain_decoding_fails_too(model, torch.tensor([ids]), call)


@pytest.mark.parametrize(
    ("cached", "ids", "call", "is_kept"),
    [
        (0, [5], {}, False),
        (0, [5], {"inputs_embeds": torch.ones(1, 1, 16)}, False),
        (3, LONG[:5], {}, False),
        (3, LONG[:5], {"use_cache": False}, True),
        (3, [8], {}, True),
        (3, [8], {"masked": 4}, not COUNTS_NEW_TOKENS),
        (3, [8], {"masked": 4, "cache_position": torch.tensor([3])}, False),
        (3, [8], {"masked": 4, "inputs_embeds": torch.ones(1, 1, 16)}, True),
        (1, [8], {"masked": 2, "inputs_embeds": torch.ones(1, 1, 16)}, not COUNTS_NEW_TOKENS),
        (1, [8], {}, not COUNTS_NEW_TOKENS),
    ],
)
def test_drafts_stay_where_plain_decoding_would_feed_no_token_or_too_many(cached, ids, call, is_kept):
    assert keeps_its_drafts(toy("jamba"), cached, ids, **call) is is_kept


@pytest.mark.skipif(not within("4.54.0", "5.4.0"), reason="only there does LFM2 misplace its first steps")
@pytest.mark.parametrize(
    ("cached", "length", "is_kept"), [(1, 2, True), (1, 3, False), (2, 3, False), (0, 1, True), (0, 2, False)]
)
def test_drafts_stay_where_plain_decoding_would_misplace_a_step(cached, length, is_kept):
    assert keeps_its_drafts(toy("lfm2"), cached, LONG[:length]) is is_kept


@since("5.15.0")
@pytest.mark.parametrize(("name", "start", "is_kept"), [("bamba", 3, True), ("bamba", 0, False), ("zamba", 3, False)])
def test_drafts_stay_for_new_tokens_with_positions_on_a_model_that_remembers(name, start, is_kept):
    assert keeps_its_drafts(toy(name), 3, LONG[:5], position_ids=torch.arange(start, start + 5)[None]) is is_kept


@since("5.26.0")
@pytest.mark.parametrize(
    ("count", "lookup", "is_kept"), [(2, 2, True), (3, 2, False), (20, None, True), (21, None, False)]
)
def test_drafts_stay_for_a_new_turn_that_is_no_longer_than_a_draft(count, lookup, is_kept):
    assert keeps_its_drafts(toy("jamba"), 3, [8] * count, None, {"prompt_lookup_num_tokens": lookup}) is is_kept


@pytest.mark.parametrize(
    ("length", "masked", "start", "is_kept"),
    [(5, 5, 0, False), (5, 5, 2, False), (5, 5, 3, True), (2, 7, 0, True), (1, 6, 0, not COUNTS_NEW_TOKENS)],
)
def test_drafts_stay_for_several_new_tokens_alone_beside_a_soft_prompt(length, masked, start, is_kept):
    """The cache has two virtual tokens and three real ones."""
    model = with_a_soft_prompt("zamba")
    call = loop_call(cache_of_ones(5), masked, position_ids=torch.arange(start, start + length)[None])
    assert limits.plain_decoding_fails_too(model, torch.tensor([LONG[:length]]), call) is is_kept


@since("5.18.0")
@pytest.mark.parametrize(("rows", "length", "goes_on"), [(1, 1, True), (2, 1, False), (1, 2, False)])
def test_a_lone_token_goes_on_from_a_state_on_the_modules_with_as_many_rows(rows, length, goes_on):
    left_by_generate(model := toy("recurrent_gemma"), LONG)
    assert limits.goes_on_from_the_modules_state(model, torch.ones(rows, length).long(), loop_call()) is goes_on


def test_a_lone_token_with_its_own_mask_raises_only_from_5_3():
    assert limits.raises_on_a_lone_token(toy("jamba"), torch.tensor([[8]]), loop_call(None, 1), 2) is COUNTS_NEW_TOKENS


@pytest.mark.skipif(not within("5.0.0", "5.24.0"), reason="elsewhere a Mamba's cache counts, or takes no second turn")
def test_a_mambas_cache_is_known_to_hold_all_but_the_last_token_of_its_call():
    with genfix.patched(only=PATCH):
        output = toy("mamba").generate(torch.tensor([LONG]), max_new_tokens=3, **SCORED)
    assert tokens_read_into(output[CACHE], output.sequences) == len(LONG) + 2


@since("5.26.0")
@pytest.mark.parametrize(
    ("seconds", "is_filled", "stands_aside"), [(0, False, True), (60, False, False), (0, True, False)]
)
def test_near_miss_drafts_stay_only_if_the_time_is_up_and_the_cache_is_empty(seconds, is_filled, stands_aside):
    model = toy("jamba")
    cache = model.generate(**toys.batch(model, LONG[:4]), max_new_tokens=1, **SCORED)[CACHE] if is_filled else None
    options = {"assistant_model": toy("jamba"), "max_new_tokens": 4, "max_time": seconds, CACHE: cache}
    assert (hits_of(PATCH, lambda: model.generate(**toys.batch(model, LONG), **options)) == 0) == stands_aside

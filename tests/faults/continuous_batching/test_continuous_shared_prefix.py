from contextvars import copy_context

import pytest

from genfix.faults.continuous_batching.continuous_shared_prefix import fix
from genfix.toys.batching import (
    PROMPTS,
    SYSTEM_PROMPT,
    alone,
    batching_module,
    in_one_batch,
    model_with,
    ready_for_batching,
    settings,
    tokens_by_request,
)
from tests.faults.continuous_batching.runs import on_the_cpu, through_a_manager
from tests.harm.neighbours import tracers
from tests.support import assert_same_as_stock, assert_stands_aside, mends, only_where_needed, since

PATCH = "continuous-shared-prefix"
pytestmark = [on_the_cpu, since("5.4.0")]
CHATS = [[*SYSTEM_PROMPT, 3 + number, 23 - number] for number in range(8)]
ROOM = {"max_batch_tokens": 16, "block_size": 4}


def answers(prompts, new_tokens=4, **room):
    return tokens_by_request(in_one_batch(model_with(), prompts, {**ROOM, **room}, max_new_tokens=new_tokens))


def test_near_miss_no_prompts_begin_alike():
    assert_stands_aside(lambda: answers(PROMPTS, max_batch_tokens=7), PATCH)


def test_near_miss_blocks_are_not_shared():
    assert_stands_aside(lambda: answers(CHATS, allow_block_sharing=False), PATCH)


def test_near_miss_a_request_with_a_shared_prefix_runs_alone():
    assert_same_as_stock(lambda: through_a_manager(model_with(), CHATS[:2], ROOM, late=1, max_new_tokens=4), PATCH)


@pytest.mark.parametrize("scheduler_type", ["fifo", "prefill_first"])
@mends(PATCH)
def test_each_prompt_has_the_text_that_it_has_alone(scheduler_type):
    prompts = [[*SYSTEM_PROMPT, *[23, 9, 16, 4] * 8], CHATS[0], [4, 9], [4, 7], [3, 8]]
    assert answers(prompts, 1, scheduler_type=scheduler_type) == alone(model_with(), prompts, max_new_tokens=1)


@mends(PATCH)
def test_requests_that_arrive_late_have_the_text_that_they_have_alone():
    found = through_a_manager(model_with(), CHATS, ROOM, streaming=True, late=7, max_new_tokens=4)
    assert found == alone(model_with(), CHATS, max_new_tokens=4)


@mends(PATCH)
def test_requests_wait_where_their_prefixes_together_are_longer_than_the_cache():
    assert answers(CHATS, num_blocks=24) == alone(model_with(), CHATS, max_new_tokens=4)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("shared", "room"),
    [(12, {"num_blocks": 14, "max_batch_tokens": 8}), (16, {"num_blocks": 12, "max_batch_tokens": 18})],
)
@pytest.mark.parametrize("count", [1, 2])
def test_near_miss_a_batch_that_reads_more_than_the_cache_holds_but_fits_its_buffers(shared, room, count):
    def batches():
        model, widths = model_with(), []
        model.register_forward_pre_hook(
            lambda _, __, inputs: widths.append(inputs["input_ids"].shape[1]), with_kwargs=True
        )
        prompts = [[*SYSTEM_PROMPT[:shared], question] for question in (9, 8, 6)]
        options = {"max_new_tokens": 3, "do_sample": True, "top_k": 1, "num_return_sequences": count}
        with ready_for_batching(model):
            manager = model.init_continuous_batching(**settings({**ROOM, **room}, **options))
            for ids in prompts:  # They come before the loop starts, so that no batch depends on its thread's timing.
                manager.add_request(ids)
            manager.start()
            results = [manager.get_result(timeout=30) for _ in range(count * len(prompts))]
            manager.stop(block=True)
        return [len(result.generated_tokens) for result in results], widths

    assert_same_as_stock(batches, PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("is_padded", "beyond", "has_blocks", "joins"),
    [
        (True, 0, True, True),
        (True, 1, True, False),
        (False, 11, True, True),
        (False, 12, True, False),
        (False, 0, False, False),
    ],
)
def test_a_request_joins_a_batch_only_if_its_keys_fit_and_it_gets_its_blocks(is_padded, beyond, has_blocks, joins):
    """With this request, the batch has 5 of its 16 new tokens, and reads `beyond` more keys than the cache holds."""
    schedulers, place = [], [(batching_module("scheduler").Scheduler, "_allocate_blocks_if_needed")]
    with tracers("wraps", lambda _, run, args, __: schedulers.append(args[0]) or run(), place):
        answers(PROMPTS[:1], 1)
    state, call = batching_module("requests").RequestState("late", [5, 6, 7]), copy_context()
    state.position_offset = 8
    cached = schedulers[0].cache.num_pages + beyond - 8
    call.run(fix._batch.set, batch := fix._Batch(is_padded, cached, 2))
    assert call.run(fix.allocate_blocks_if_needed, lambda *_: has_blocks, schedulers[0], state, 3) is joins
    assert (batch.cached_keys, batch.new_keys) == ((cached + 8, 5) if joins else (cached, 2))

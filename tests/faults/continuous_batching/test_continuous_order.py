from collections import OrderedDict

import pytest

import genfix
from genfix.faults.continuous_batching.continuous_order.fix import generate_batch
from genfix.toys.batching import (
    PROMPTS,
    alone,
    in_one_batch,
    model_with,
    ready_for_batching,
    settings,
    tokens_by_request,
)
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.support import (
    assert_stands_aside,
    mends,
    within,
)

PATCH = "continuous-order"
pytestmark = on_the_cpu


def test_near_miss_one_prompt():
    assert_stands_aside(lambda: tokens_by_request(in_one_batch(model_with(), PROMPTS[:1], max_new_tokens=3)), PATCH)


@mends(PATCH)
def test_result_n_has_the_name_the_prompt_and_the_answer_of_input_n():
    prompts = [[5, 9, 14 + number % 7, 3 + number] for number in range(12)]
    options = {"max_new_tokens": 6, "eos_token_id": alone(model_with(), prompts[-1:], max_new_tokens=1)[0][0]}
    results = in_one_batch(model_with(), prompts, **options)
    assert list(results) == [f"req_{number}" for number in range(12)]
    assert [result.prompt_ids for result in results.values()] == prompts
    assert [row[:6] for row in tokens_by_request(results)] == alone(model_with(), prompts, **options)


@pytest.mark.parametrize(
    ("finished", "returned"),
    [
        (["req_10", "req_9"], ["req_9", "req_10"]),
        (
            ["req_1", "req_0", "req_0__child#10", "req_0__child#2"],
            ["req_0__child#2", "req_0__child#10", "req_0", "req_1"],
        ),
        (["req_1", "req_0", "mine"], ["req_1", "req_0", "mine"]),
    ],
)
def test_results_are_sorted_by_number_unless_one_has_a_name_of_its_own(finished, returned):
    results = generate_batch(lambda _: {name: name.upper() for name in finished}, model_with())
    assert list(results.items()) == [(name, name.upper()) for name in returned]


def test_a_wrappers_own_kind_of_result_is_passed_on():
    results = OrderedDict(req_1=None, req_0=None)
    assert generate_batch(lambda _: results, model_with()) is results


@pytest.mark.skipif(not within("5.0.0", "5.1.0"), reason="only 5.0 sorts the prompts before it numbers them")
@pytest.mark.parametrize(
    ("kind", "is_shared", "arrivals"),
    [
        (list, True, [(1, 6), (0, 5), (3, 6), (2, 5)]),
        (list, False, [(0, 5), (1, 6), (2, 5), (3, 6)]),
        (iter, True, [(0, 6), (1, 5), (2, 6), (3, 5)]),
    ],
)
def test_a_list_of_prompts_is_numbered_as_given_and_arrives_in_stocks_order(kind, is_shared, arrivals):
    with genfix.patched(only=PATCH), ready_for_batching(model_with()) as model:
        manager = model.init_continuous_batching(**settings())
        manager._use_prefix_sharing = is_shared
        for _ in range(2):
            manager.add_requests(kind([[5], [6]]))
    found = [(state.request_id, *state.initial_tokens) for state in manager.input_queue.queue]
    assert found == [(f"req_{number}", token) for number, token in arrivals]

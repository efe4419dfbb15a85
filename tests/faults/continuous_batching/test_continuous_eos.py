import pytest

import genfix
from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with, tokens_by_request
from tests.faults.continuous_batching.runs import on_the_cpu, through_a_manager
from tests.support import (
    assert_same_as_stock,
    assert_stands_aside,
    mends,
    within,
)

PATCH = "continuous-eos"
pytestmark = on_the_cpu
steps_past_the_limit = pytest.mark.skipif(
    not within("4.57.0", "5.1.0"), reason="only there does a request take a step past its limit"
)


@steps_past_the_limit
def test_near_miss_an_eos_of_a_list_is_the_last_token_allowed():
    (eos,) = alone(model_with(), PROMPTS[2:], max_new_tokens=1)[0]
    options = {"max_new_tokens": 1, "eos_token_id": [eos, 99]}
    assert_same_as_stock(lambda: list(in_one_batch(model_with(), PROMPTS, **options)), PATCH)


def test_near_miss_one_eos_within_the_limit():
    eos = alone(model_with(), PROMPTS[:1], max_new_tokens=3)[0][2]
    assert_stands_aside(
        lambda: tokens_by_request(in_one_batch(model_with(), PROMPTS[:1], max_new_tokens=6, eos_token_id=eos)), PATCH
    )


@mends(PATCH)
def test_streamed_and_late_requests_end_at_their_first_eos():
    options = {
        "max_new_tokens": 8,
        "eos_token_id": [row[2] for row in alone(model_with(), PROMPTS[:2], max_new_tokens=3)],
    }
    assert through_a_manager(model_with(), PROMPTS, streaming=True, late=1, **options) == alone(
        model_with(), PROMPTS, **options
    )


@mends(PATCH, faulty=not within("5.1.0"))
def test_an_eos_past_the_limit_is_not_returned():
    (answer,) = alone(model_with(), PROMPTS[:1], max_new_tokens=3)
    assert through_a_manager(model_with(), PROMPTS[:1], max_new_tokens=2, eos_token_id=answer[2]) == [answer[:2]]


@pytest.mark.skipif(within("5.4.0"), reason="stock then ends the request itself")
def test_near_miss_a_minimum_length_is_not_cut_short():
    options = {"min_new_tokens": 8, "max_new_tokens": 8, "eos_token_id": [22, 23]}
    with genfix.patched():
        assert len(through_a_manager(model_with(), PROMPTS[:1], **options)[0]) == 8


@steps_past_the_limit
@pytest.mark.parametrize("eos", [0, 1])
@mends(PATCH)
def test_the_lowest_ids_can_be_the_eos_past_the_limit(eos):
    model = model_with()
    (answer,) = alone(model, PROMPTS[:1], max_new_tokens=3)
    for weight in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
        weight[[eos, answer[2]]] = weight[[answer[2], eos]]
    assert through_a_manager(model, PROMPTS[:1], max_new_tokens=2, eos_token_id=eos) == [answer[:2]]

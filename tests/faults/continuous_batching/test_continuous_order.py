from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with, tokens_by_request
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.support import (
    assert_stands_aside,
    mends,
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

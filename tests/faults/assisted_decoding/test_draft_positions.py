import pytest

from genfix import toys
from genfix.toys.caches import answer
from tests.support import (
    assert_stands_aside,
    mends,
)

PATCH = "draft-positions"


def llama(seed):
    return toys.as_assistant(toys.random_model("llama", seed=seed, eos=99, layers=2))


def test_near_miss_a_model_that_takes_no_cache_position():
    model, assistant = (toys.as_assistant(toys.random_model(seed=seed)) for seed in (0, 1))
    assert_stands_aside(lambda: answer(model, assistant_model=assistant), PATCH)


@pytest.mark.parametrize("seed", [0, 1])
@mends(PATCH)
def test_rejected_drafts_leave_the_greedy_text(seed):
    assert answer(llama(seed), assistant_model=llama(seed + 9)) == answer(llama(seed))

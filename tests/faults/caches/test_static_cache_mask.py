import pytest
import torch
import transformers

from genfix import toys
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    mends,
    needs_torch_2,
)

PATCH = "static-cache-mask"
pytestmark = needs_torch_2


def scores(*prompts, **options):
    eager = toys.random_model("llama", eos=None)
    model = transformers.AutoModelForCausalLM.from_config(eager.config, attn_implementation="sdpa")
    model.eval().load_state_dict(eager.state_dict())
    return torch.stack(model.generate(**toys.batch(model, *prompts), max_new_tokens=9, **options, **SCORED).scores)


def test_near_miss_the_default_cache():
    assert_stands_aside(lambda: scores([5, 6]), PATCH)


def test_near_miss_a_padded_batch_keeps_its_mask():
    assert_stands_aside(lambda: scores([5, 6], [7], cache_implementation="static"), PATCH)


@pytest.mark.parametrize("prompt", [[5], [5, 6, 7]])
@mends(PATCH)
def test_the_scores_are_those_of_the_default_cache(prompt):
    close(scores(prompt, cache_implementation="static"), scores(prompt))

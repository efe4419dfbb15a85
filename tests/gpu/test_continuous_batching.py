"""Continuous batching with CUDA graphs, whose padded buffers no run on the CPU has."""

import pytest

import genfix
from genfix.toys.batching import PROMPTS, SYSTEM_PROMPT, alone, in_one_batch, model_with, tokens_by_request
from tests.support import since

pytestmark = since("4.57.0")
_CHATS = [[*SYSTEM_PROMPT, *[23, 9, 16, 4] * 8], [*SYSTEM_PROMPT, 9, 16], [4, 9], [4, 7], [3, 8]]
_CALLS = {
    "plain": (None, PROMPTS, {"max_new_tokens": 6}),
    "two ends": (None, PROMPTS, {"max_new_tokens": 6, "eos_token_id": [7, 22]}),
    "window": (6, PROMPTS, {"max_new_tokens": 10}),
    "shared prefix": (None, _CHATS, {"max_new_tokens": 1}),
}


@pytest.mark.parametrize("use_cuda_graph", [False, pytest.param(True, marks=since("5.0.0"))])
@pytest.mark.parametrize("name", _CALLS)
def test_each_prompt_has_the_text_that_it_has_alone(name, use_cuda_graph):
    window, prompts, options = _CALLS[name]
    room = {"max_batch_tokens": 16, "block_size": 4, "use_cuda_graph": use_cuda_graph}
    right = alone(model_with(window), prompts, **options)
    genfix.apply()
    assert tokens_by_request(in_one_batch(model_with(window), prompts, room, **options)) == right

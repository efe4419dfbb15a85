import pytest

from genfix.toys.batching import PROMPTS, alone, batching_module, model_with
from tests.faults.continuous_batching.runs import on_the_cpu, through_a_manager
from tests.harm.neighbours import replaced
from tests.support import assert_stands_aside, hits_of, mends, only_where_needed, since

PATCH = "continuous-window"
pytestmark = on_the_cpu


def test_near_miss_a_text_within_the_window():
    assert_stands_aside(lambda: through_a_manager(model_with(window=8), PROMPTS[:1], max_new_tokens=4), PATCH)


@pytest.mark.parametrize("room", [{}, {"max_batch_tokens": 7, "block_size": 4}])
@mends(PATCH)
def test_each_prompt_has_the_text_that_it_has_alone(room):
    right = alone(model_with(window=6), PROMPTS, max_new_tokens=10)
    assert through_a_manager(model_with(window=6), PROMPTS, room, max_new_tokens=10) == right


@only_where_needed(PATCH)
def test_near_miss_a_fork_that_has_the_fix():
    allocator = batching_module("cache_manager").SlidingAttentionCacheAllocator
    read, write = allocator.get_read_indices, allocator.get_write_indices

    def read_rightly(self, request_id, past_length, query_length):
        return read(self, request_id, past_length + (past_length >= self.sliding_window), query_length)

    def write_rightly(self, request_id, past_length, query_length):
        return write(self, request_id, past_length + max(query_length - self.sliding_window, 0), query_length)

    with replaced(allocator, "get_read_indices", read_rightly), replaced(allocator, "get_write_indices", write_rightly):
        assert_stands_aside(lambda: through_a_manager(model_with(window=6), PROMPTS[1:2], max_new_tokens=4), PATCH)


@only_where_needed(PATCH)
@since("5.4.0")  # Earlier releases may take a step past the limit.
@pytest.mark.parametrize(("length", "new_tokens", "is_hit"), [(6, 1, False), (7, 1, True), (5, 2, False), (6, 2, True)])
def test_the_first_token_past_the_window_meets_the_trigger(length, new_tokens, is_hit):
    def run():
        found = through_a_manager(model, prompts, max_new_tokens=new_tokens)
        assert found == alone(model_with(window=6), prompts, max_new_tokens=new_tokens)

    model, prompts = model_with(window=6), [PROMPTS[1][:length]]
    assert bool(hits_of(PATCH, run)) is is_hit

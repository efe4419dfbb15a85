from typing import Any

from genfix.support.versions import is_before
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with, tokens_by_request
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("whether prompts around a window of 4 get the text that generate() gives them", True)
def past_the_window() -> bool:
    found = tokens_by_request(in_one_batch(model_with(window=4), PROMPTS, max_new_tokens=8))
    return sorted(found) == sorted(alone(model_with(window=4), PROMPTS, max_new_tokens=8))


@demonstrates("the slots of a ring of 4 that the sixth token reads", [2, 3, 0])
def slots_alone() -> Any:
    if batching.runs_on_the_cpu() or is_before("4.57"):
        raise NotInThisRelease("it stands in only where continuous batching needs an accelerator")
    allocator = batching.batching_module("cache_manager").SlidingAttentionCacheAllocator(0, 4, 4)
    allocator.block_table["a"] = [0]
    return allocator.get_read_indices("a", 5, 1)[:3]

from typing import Any

import torch

from genfix import toys
from genfix.toys import scripted_model
from genfix.toys.demonstration import demonstrates

_GREEDY = {"do_sample": False, "max_new_tokens": 3}


@demonstrates("the results of two passes over four inputs in batches of three", [4, 4])
def two_passes() -> list[int]:
    dataset: Any = torch.utils.data.ConcatDataset([["one", "two", "three", "four"]])  # type: ignore[list-item]
    results = toys.pipeline(scripted_model())(dataset, batch_size=3, **_GREEDY)
    return [len(list(results)), len(list(results))]


@demonstrates("the results for six prompts, the first two empty", 6)
def empty_prompts() -> int:
    return len(toys.pipeline(scripted_model())(["", "", "one", "two", "three", "four"], batch_size=2, **_GREEDY))

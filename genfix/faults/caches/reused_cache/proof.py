from typing import Any

import torch

from genfix.faults.caches.showing import PROMPT, answer, cache_of
from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


def _is_as_without_a_cache(cached: int, **options: Any) -> bool:
    model = toys.random_model("llama", eos=None)
    return torch.equal(answer(model, **cache_of(model, PROMPT[:cached]), **options), answer(model, **options))


@demonstrates("two beams from a cached start of the prompt write what they do without it", True)
def beams() -> bool:
    return _is_as_without_a_cache(4, num_beams=2)


@demonstrates("so does a cache of the whole prompt", True)
def whole_prompt() -> bool:
    return _is_as_without_a_cache(len(PROMPT))


@demonstrates("so does prompt lookup from a cached start", True)
def prompt_lookup() -> bool:
    return _is_as_without_a_cache(4, prompt_lookup_num_tokens=2, eos_token_id=toys.WORD_COUNT)

from typing import Any

import torch
import transformers

from genfix.faults.caches.showing import PROMPT, answer, cache_of, never_compiled
from genfix.verify import toys
from genfix.verify.demonstration import NotInThisRelease, demonstrates


def _chunks() -> dict[str, Any]:
    if not hasattr(transformers.GenerationConfig(), "prefill_chunk_size"):
        raise NotInThisRelease("this release has no prefill_chunk_size")
    return {"prefill_chunk_size": 3}


@demonstrates("a padded row that is read in chunks gets the answer that it gets alone", True)
def padded_batch() -> bool:
    model = never_compiled(toys.random_model("llama", eos=None))
    output = model.generate(**toys.batch(model, PROMPT, PROMPT * 2), max_new_tokens=6, **_chunks())
    return torch.equal(output[:1, len(PROMPT) :], answer(model))


@demonstrates("so does a prompt whose start is cached", True)
def cached_start() -> bool:
    model = never_compiled(toys.random_model("llama", eos=None))
    return torch.equal(answer(model, **_chunks(), **cache_of(model, PROMPT[:4])), answer(model))

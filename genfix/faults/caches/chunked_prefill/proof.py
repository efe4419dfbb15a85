from typing import Any

import transformers

from genfix import toys
from genfix.toys.caches import PROMPT, answer, cache_of, without_compilation
from genfix.toys.demonstration import NotInThisRelease, demonstrates


def _chunks() -> dict[str, Any]:
    if not hasattr(transformers.GenerationConfig(), "prefill_chunk_size"):
        raise NotInThisRelease("this release has no prefill_chunk_size")
    return {"prefill_chunk_size": 3}


def _llama() -> Any:
    return without_compilation(toys.random_model("llama", eos=None))


@demonstrates("the answer for a padded row that is read in chunks", lambda: answer(_llama()))
def padded_batch() -> str:
    model = _llama()
    return toys.spell(model.generate(**toys.batch(model, PROMPT, PROMPT * 2), max_new_tokens=6, **_chunks())[0, -6:])


@demonstrates("the same for a prompt whose start is cached", lambda: answer(_llama()))
def cached_start() -> str:
    model = _llama()
    return answer(model, **_chunks(), **cache_of(model, PROMPT[:4]))

from functools import partial
from typing import Any

from genfix import toys
from genfix.toys.caches import PROMPT, answer, cache_of
from genfix.toys.demonstration import demonstrates

_LOOKUP = {"prompt_lookup_num_tokens": 2, "eos_token_id": toys.WORD_COUNT}


def _answer(cached: int = 0, **options: Any) -> str:
    model = toys.random_model("llama", eos=None)
    return answer(model, **cache_of(model, PROMPT[:cached]) if cached else {}, **options)


@demonstrates("the answer of two beams, where the start of the prompt is cached", partial(_answer, num_beams=2))
def beams() -> str:
    return _answer(4, num_beams=2)


@demonstrates("the answer where the whole prompt is cached", _answer)
def whole_prompt() -> str:
    return _answer(len(PROMPT))


@demonstrates("the answer of prompt lookup, where the start of the prompt is cached", _answer)
def prompt_lookup() -> str:
    return _answer(4, **_LOOKUP)

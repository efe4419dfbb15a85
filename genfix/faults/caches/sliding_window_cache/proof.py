from typing import Any

import transformers

from genfix import toys
from genfix.toys.caches import PROMPT, cache_name, windowed_model
from genfix.toys.demonstration import NotInThisRelease, demonstrates

_DETAIL = {"return_dict_in_generate": True, "output_scores": True}


def _gap_to_one_pass(model: Any, output: Any) -> float:
    right = model(output.sequences[:, :-1], use_cache=False).logits[:, -1]
    return float((output.scores[-1] - right).abs().max())


@demonstrates("the largest gap between a windowed model's scores in a second turn and those without a cache", 0.0)
def second_turn() -> float:
    model = windowed_model(4)
    if not getattr(model, "_supports_cache_class", True):
        raise NotInThisRelease("this release's Gemma 2 takes no cache from its caller")
    name, kind = cache_name(model), "hybrid" if hasattr(transformers, "HybridCache") else "static"
    # It ends after one token, in a cache with room for more.
    ends = {"eos_token_id": list(range(24)), "max_new_tokens": 12, "cache_implementation": kind}
    first = model.generate(**toys.batch(model, PROMPT), **ends, **_DETAIL)
    chat = toys.batch(model, first.sequences[0].tolist() + PROMPT[:2])
    model.generation_config.cache_implementation = None
    return _gap_to_one_pass(model, model.generate(**chat, **{name: first[name]}, max_new_tokens=2, **_DETAIL))


@demonstrates("the same where its first turn passes the window", 0.0)
def at_the_window() -> float:
    model = windowed_model(len(PROMPT) + 3)
    return _gap_to_one_pass(model, model.generate(**toys.batch(model, PROMPT), max_new_tokens=6, **_DETAIL))

"""Explains the errors of a model that needs a `HybridCache`, and has another cache or one that is too small."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

from genfix.support.cache.cache_state import cache_in, is_dynamic, layer_tensors, tokens_in_a_hybrid_cache
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from genfix.support.model_state import needs_a_hybrid_cache, text_config_of
from genfix.support.versions import is_within


def explaining_the_cache(model: Any, call: dict[str, Any]) -> AbstractContextManager[None]:
    """The call may end before it meets the error, and so is not refused at its start."""
    cache, max_length = cache_in(call), call["generation_config"].max_length or 0
    if type(cache).__name__ == "HybridCache":
        return explaining_errors(__name__, partial(_if_it_is_full, cache), ABOUT_LENGTHS)
    if is_within("4.48", "4.53") and needs_a_hybrid_cache(model, max_length) and is_dynamic(cache, or_a_subclass=True):
        return explaining_errors(__name__, partial(_if_it_is_past_the_window, model, cache), ABOUT_LENGTHS)
    return nullcontext()


def _if_it_is_full(cache: Any) -> str | None:
    room = max((keys.shape[2] for keys in layer_tensors(cache, "keys") if keys is not None), default=0)
    if not room or tokens_in_a_hybrid_cache(cache) < room:
        return None
    return f"a HybridCache cannot grow past its {room} tokens; make one with a larger max_cache_len"


def _if_it_is_past_the_window(model: Any, cache: Any) -> str | None:
    if cache.get_seq_length() <= (window := text_config_of(model).sliding_window):
        return None
    return (
        f"a {model.config.model_type} model cannot pass its window of {window} tokens with a DynamicCache; "
        'use no drafts, and either a HybridCache or cache_implementation="hybrid"'
    )

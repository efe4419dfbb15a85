"""Tells other patches what `reused-cache` will do with a cache that is exactly as long as the prompt."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, has_dropped_tokens, has_foreign_layers, is_dynamic
from genfix.support.cache.probe import begins_with_the_cached_tokens
from genfix.support.versions import passes_next_sequence_length


def is_taken_for_the_whole_prompt(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], cached: int) -> bool:
    """Whether it will crop the last token or else refuse the call. It leaves other caches, and new tokens, to stock."""
    cache = cache_in(model_kwargs)
    if may_cancel_a_lone_token(cache, cached):
        return False
    has_known_layers = hasattr(cache, "layers") and not has_foreign_layers(cache)
    is_known = is_dynamic(cache) or (has_known_layers and passes_next_sequence_length(model))
    matches = is_known and begins_with_the_cached_tokens(model, input_ids, model_kwargs, cached)
    # Without a proof it still crops, but it may not refuse.
    return not has_dropped_tokens(cache, cached) if matches is None else matches


def may_cancel_a_lone_token(cache: Any, cached: int) -> bool:
    """MiniMax's norm can cancel the cached copy of a lone token, and a probe would take a whole pass."""
    return cached == 1 and type(cache).__name__ == "MiniMaxCache"

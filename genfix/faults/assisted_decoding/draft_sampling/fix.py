"""`AssistedCandidateGenerator` drafts greedily, but `_speculative_sampling` treats its drafts as sampled.

The patch gives each greedy draft its true probability of 1, so the assistant still takes no random draws.
"""

from typing import Any

import torch

from genfix.support.cache.cache_state import cache_in, legacy_cached_length
from genfix.support.default_processors import is_guided
from genfix.support.hits import hit
from genfix.support.model_state import mishandles_accepted_drafts
from genfix.support.ownership import Stock
from genfix.support.switched_on import is_on


def init_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    config = call["generation_config"]
    if config.do_sample and not self.generation_config.do_sample:
        # Other draws could bring up a fault that stock's own avoid: the assistant's, or guidance after a rejection.
        misguides = is_guided(config) and not is_on("guidance-rows")
        is_wrong_anyway = misguides or mishandles_accepted_drafts(self.assistant_model) or _has_no_new_token(call)
        self._is_judged_by_sampling = not is_wrong_anyway


def _has_no_new_token(call: dict[str, Any]) -> bool:
    """Nothing takes the last token out of a cache of tuples, and other draws could avoid stock's error."""
    cache = cache_in(call["model_kwargs"])
    return isinstance(cache, tuple | list) and legacy_cached_length(cache) >= call["input_ids"].shape[1] > 0


def get_candidates(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = stock(self, *args, **kwargs)
    # A subclass may have turned sampling back on.
    if not getattr(self, "_is_judged_by_sampling", False) or self.generation_config.do_sample or result[1] is None:
        return result
    hit(__name__)
    ids, logits = result
    drafted = ids[:, -logits.shape[1] :, None].to(logits.device)
    return ids, torch.full_like(logits, -torch.inf).scatter_(2, drafted, 0)

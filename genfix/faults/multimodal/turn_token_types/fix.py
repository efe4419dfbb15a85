"""Gemma 3 reads `token_type_ids` by a token's place in the whole text, but gets only the types of the new tokens.

So any pass of several tokens after a filled cache raises. The types matter only for the tokens of a picture, so the
patch leaves them out of such a pass if it has none. `picture-after-cache` handles a pass that has.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.prompt import first_uncached
from genfix.support.forward_hooks import Inputs, changing_passes
from genfix.support.hits import hit
from genfix.support.multimodal.inputs import block_types_in
from genfix.support.ownership import Stock


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    types = call.get("token_type_ids")
    if types is None or not hasattr(self, "create_masks_for_generate"):
        return stock(self, input_ids, **call)
    cache, first_new = cache_in(call), first_uncached(input_ids, call, call["generation_config"])
    has_drafts = "candidate_generator" in call and hasattr(cache, "get_seq_length")
    if not block_types_in(self, call) or (first_new is None and not has_drafts):
        return stock(self, input_ids, **call)
    if first_new is not None and not types[:, first_new:].any():
        if has_drafts or input_ids.shape[1] > first_new + 1:
            hit(__name__)
            call.pop("token_type_ids")
        return stock(self, input_ids, **call)
    if not has_drafts:
        return stock(self, input_ids, **call)

    def without_types(inputs: Inputs) -> Inputs:
        if cache.get_seq_length() < input_ids.shape[1] or inputs["input_ids"].shape[1] == 1:
            return {}
        hit(__name__)
        return {"token_type_ids": None}

    with changing_passes(self, lambda inputs: cache_in(inputs) is cache, without_types):
        return stock(self, input_ids, **call)

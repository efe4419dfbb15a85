"""`prepare_inputs_for_generation` passes `inputs_embeds` only beside an empty cache, and else the ids, which are empty.

The patch has it prepare as many ids as there are new positions, and puts the embeddings in their place.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    embeds, positions = call.get("inputs_embeds"), call.get("cache_position")
    if embeds is None or positions is None or input_ids.shape[1] or not 0 < len(positions) < embeds.shape[1]:
        return stock(self, input_ids, **call)
    if (mask := call.get("attention_mask")) is not None and mask.shape[-1] != embeds.shape[1]:
        return stock(self, input_ids, **call)  # They are only the new ones, which stock has counted wrongly.
    hit(__name__)
    inputs = stock(self, input_ids.new_zeros(len(embeds), len(positions)), **{**call, "inputs_embeds": None})
    return {**inputs, "input_ids": None, "inputs_embeds": embeds[:, -len(positions) :]}

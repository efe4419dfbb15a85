"""`_sample` pads finished rows only if one of the stopping criteria has an `eos_token_id` attribute.

For several rows with a stop string and no such criterion, the patch adds one that never stops.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def sample(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    criteria, config = call["stopping_criteria"], call["generation_config"]
    needs_padding = (
        len(input_ids) > 1
        and any(hasattr(criterion, "stop_strings") for criterion in criteria)
        and not any(hasattr(criterion, "eos_token_id") for criterion in criteria)
    )
    if needs_padding and config.pad_token_id is not None and type(criteria).__module__.startswith("transformers."):
        hit(__name__)
        call["stopping_criteria"] = type(criteria)([*criteria, _NoEos()])
    return stock(self, input_ids, **call)


class _NoEos:
    eos_token_id = ()

    def __call__(self, input_ids: Tensor, scores: Any, **_: Any) -> Tensor:
        return input_ids.new_zeros(len(input_ids), dtype=torch.bool)

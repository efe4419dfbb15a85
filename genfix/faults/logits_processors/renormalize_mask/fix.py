"""`LogitNormalization.__call__` turns a row with no allowed token into NaN, which then wins the beam search.

If the mask is the dtype's minimum, the row becomes uniform instead.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock

# Above the minimum of fp32 and bf16, since a temperature may have scaled the mask.
_MASKED = -1e30


def normalize(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    hit(__name__)
    normalized = stock(self, input_ids, scores)
    if normalized is scores or normalized.requires_grad:
        normalized = normalized.clone()
    # Two passes in place cost a fraction of one `where`. A live row gains -0.0, which changes no bit, a
    # masked row gains its mask, and a row that came with NaN or +inf gains NaN, and so stays as stock has it.
    best = scores.amax(dim=-1, keepdim=True)
    shift = torch.where(best > max(torch.finfo(scores.dtype).min, _MASKED), best.abs() * -0.0, best)
    return normalized.nan_to_num_(-math.inf, math.inf, -math.inf).add_(shift)

"""`renormalize_logits` turns a row with no allowed token into NaN, which then wins the beam search.

If the mask is the dtype's minimum, the row turns uniform. Upstream has no fix.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.patches.views import Stock

# Above the minimum of fp32 and bf16, since a temperature may have scaled the mask.
_MASKED = -1e30


def normalize(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    nothing_allowed = scores.amax(dim=-1, keepdim=True) <= max(torch.finfo(scores.dtype).min, _MASKED)
    return torch.where(nothing_allowed, scores, stock(self, input_ids, scores))

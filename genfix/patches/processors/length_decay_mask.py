"""`exponential_decay_length_penalty` adds a multiple of |score| to the score of EOS.

A masked EOS so turns NaN (upstream mended that in 5.19.0) or, if the mask is the dtype's minimum, is
lifted; and the multiple overflows. The patch can go when upstream has mended all three.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.patches.views import Stock, altered


def boost_eos(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    length = input_ids.shape[-1]
    if length <= self.regulation_start or self.eos_token_id is None:
        return stock(self, input_ids, scores)

    # Stock works on the EOS columns alone, which saves it two passes over the vocabulary.
    eos_ids = torch.as_tensor(self.eos_token_id).reshape(-1).to(scores.device, non_blocking=not scores.is_cpu)
    before = scores[:, eos_ids]
    count = eos_ids.shape[0]
    columns = torch.arange(count, device=scores.device) if isinstance(self.eos_token_id, Tensor) else range(count)
    after = stock(altered(self, eos_token_id=columns, **_finite_growth(self, length, scores.dtype)), input_ids, before)

    ceiling = _ceiling(scores.dtype)
    # For fp16 on the CPU, old torch lacks clamp(), and rounds a large multiple to inf, so that a score of 0 turns NaN.
    after = torch.minimum(after.nan_to_num(0.0), before.masked_fill(before < ceiling, ceiling))
    boosted = scores + 0  # not clone(): stock's addition turns -0.0 into 0.0
    boosted[:, eos_ids] = torch.where(before.abs() < torch.finfo(scores.dtype).max, after, before)
    return boosted


def _finite_growth(processor: Any, length: int, dtype: torch.dtype) -> dict[str, float]:
    """The processor's settings, held back to what keeps factor ** steps finite in torch's arithmetic."""
    factor = float(processor.regulation_factor)  # torch refuses an int of more than 64 bits
    limit = torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32).max / 2
    if factor > 1 and (length - processor.regulation_start) * math.log(factor) > math.log(limit):
        return {"regulation_factor": limit, "regulation_start": length - 1}
    return {"regulation_factor": factor}


def _ceiling(dtype: torch.dtype) -> float:
    """The highest boosted score. It leaves room for a temperature of 0.1 in fp16, and of 2e-5 otherwise."""
    return 6400.0 if dtype == torch.float16 else torch.finfo(dtype).max / 2**16

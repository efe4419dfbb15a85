"""`exponential_decay_length_penalty` adds a multiple of |score| to the score of EOS.

A masked EOS so turns NaN (upstream mended that in 5.19.0) or, if the mask is the dtype's minimum, is
lifted; and the multiple overflows. The patch can go when upstream has mended all three.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock, is_private
from genfix.faults.views import altered


def boost_eos(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    length = input_ids.shape[-1]
    if length <= self.regulation_start or self.eos_token_id is None:
        return stock(self, input_ids, scores)

    hit(__name__)
    if isinstance(self.eos_token_id, Tensor):  # Stock keeps them there too, so that only the first step copies.
        self.eos_token_id = self.eos_token_id.to(scores.device)
    eos_ids = torch.as_tensor(self.eos_token_id, device=scores.device).reshape(-1)
    before = scores[:, eos_ids]
    # Past this length, factor ** steps is more than torch can multiply by.
    longest = self.regulation_start + _most_steps(self.regulation_factor, scores.dtype)
    ids = input_ids if length <= longest else input_ids[..., : max(int(longest), 0)]
    if is_private(stock, self):
        # Stock works on the EOS columns alone, which saves it two passes over the vocabulary.
        count = eos_ids.shape[0]
        columns = torch.arange(count, device=scores.device) if isinstance(self.eos_token_id, Tensor) else range(count)
        after = stock(altered(self, eos_token_id=columns), ids, before)
        boosted = scores + 0  # not clone(): stock's addition turns -0.0 into 0.0
    else:
        boosted = stock(self, ids, scores).clone()
        after = boosted[:, eos_ids]

    ceiling = _ceiling(scores.dtype)
    # For fp16 on the CPU, old torch lacks clamp(), and rounds a large multiple to inf, so that a score of 0 turns NaN.
    after = torch.minimum(after.nan_to_num(0.0), before.masked_fill(before < ceiling, ceiling))
    boosted[:, eos_ids] = torch.where(before.abs() < torch.finfo(scores.dtype).max, after, before)
    return boosted


def _most_steps(factor: float, dtype: torch.dtype) -> float:
    limit = torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32).max / 2
    if isinstance(factor, int):  # torch refuses an int of more than 64 bits
        limit = 2.0**62
    return max(math.log(limit) // math.log(factor), 1) if factor > 1 else math.inf


def _ceiling(dtype: torch.dtype) -> float:
    """The highest boosted score. It leaves room for a temperature of 0.1 in fp16, and of 2e-5 otherwise."""
    return 6400.0 if dtype == torch.float16 else torch.finfo(dtype).max / 2**16

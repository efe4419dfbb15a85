"""A banned or biased sequence is passed over when its prefix is the whole context, as at T5's first step.

Stock's length check is off by one. Upstream mended it in 5.18.0.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def bias(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    if input_ids.shape[1] + 1 in map(len, self.sequence_bias):
        hit(__name__)
        # One more column satisfies the check, and matches no token.
        input_ids = torch.nn.functional.pad(input_ids, (1, 0), value=-1)
    return stock(self, input_ids, scores)

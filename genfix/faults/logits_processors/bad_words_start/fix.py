"""`SequenceBiasLogitsProcessor.__call__` skips a sequence whose prefix is the whole context.

Its length check is off by one. `NoBadWordsLogitsProcessor` inherits the fault.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def bias(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    if input_ids.shape[1] + 1 in map(len, self.sequence_bias):
        hit(__name__)
        # One more column satisfies the check, and matches no token.
        input_ids = torch.nn.functional.pad(input_ids, (1, 0), value=-1)
    return stock(self, input_ids, scores)

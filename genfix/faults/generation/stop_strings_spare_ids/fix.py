"""Stock looks each id up in a table with a row for each of the tokenizer's tokens (upstream report 35244).

Whether an id lies beyond it cannot be asked without a host synchronisation, so all such ids go to one blank row.
Upstream mended it in 4.49.0.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

_NO_MATCH = -1  # what stock fills its table with


def match(stock: Stock, self: Any, /, input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
    hit(__name__)
    if getattr(self, "_blank_row", None) != len(self.embedding_vec) - 1:
        table = torch.nn.functional.pad(self.embedding_vec, (0, 0, 0, 1), value=_NO_MATCH)
        self.embedding_vec, self._blank_row = table, len(table) - 1
    return stock(self, input_ids.clamp(max=self._blank_row), *args, **kwargs)

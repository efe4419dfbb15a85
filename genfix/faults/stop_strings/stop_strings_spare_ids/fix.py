"""`StopStringCriteria.__call__` looks each id up in a table that has only the tokenizer's tokens.

Testing for a larger id would synchronise with the host, so the patch clamps all ids to an added blank row.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_NO_MATCH = -1  # Stock fills its table with this.


def match(stock: Stock, self: Any, /, input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
    hit(__name__)
    if getattr(self, "_blank_row", None) != len(self.embedding_vec) - 1:
        table = torch.nn.functional.pad(self.embedding_vec, (0, 0, 0, 1), value=_NO_MATCH)
        self.embedding_vec, self._blank_row = table, len(table) - 1
    return stock(self, input_ids.clamp(max=self._blank_row), *args, **kwargs)

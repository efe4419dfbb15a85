"""The speech pipeline's iterator assumes that `_forward` returns one row for each chunk.

With `num_return_sequences` above 1, the patch keeps only the best row of each.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    outputs = stock(self, model_inputs, **params)
    chunks, tokens = outputs["is_last"], outputs.get("tokens")
    if isinstance(chunks, list) and isinstance(tokens, Tensor) and (each := len(tokens) // len(chunks)) > 1:
        hit(__name__)
        outputs |= {name: outputs[name][::each] for name in ("tokens", "token_timestamps") if name in outputs}
    return outputs

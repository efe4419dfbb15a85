"""The pipeline takes each row that generate() returns for one chunk's.

The trigger is a batch with more rows than chunks. Upstream has no fix.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    outputs = stock(self, model_inputs, **params)
    chunks, tokens = outputs["is_last"], outputs.get("tokens")
    if isinstance(chunks, list) and isinstance(tokens, Tensor) and (each := len(tokens) // len(chunks)) > 1:
        hit(__name__)
        outputs |= {name: outputs[name][::each] for name in ("tokens", "token_timestamps") if name in outputs}
    return outputs

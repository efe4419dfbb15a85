"""Beam search reads `pad_token_id=0` as unset and fills short rows with EOS; with no EOS, it fills with -1.

Upstream has no fix.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.outputs import sequences_in
from genfix.faults.ownership import Stock


def search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    config = call["generation_config"]
    pad, pad_tensor = config.pad_token_id, getattr(config, "_pad_token_tensor", None)
    if pad_tensor is None or pad is None:
        return stock(self, input_ids, **call)
    if config._eos_token_tensor is None:
        hit(__name__)
        output = stock(self, input_ids, **call)
        new_tokens = sequences_in(output)[:, input_ids.shape[1] :]
        new_tokens.masked_fill_(new_tokens == -1, pad)
        return output
    if pad != 0:
        return stock(self, input_ids, **call)

    hit(__name__)
    # A half counts as set, and fills an integer tensor with zeros. The config belongs to this call.
    config._pad_token_tensor = pad_tensor + 0.5
    try:
        return stock(self, input_ids, **call)
    finally:
        config._pad_token_tensor = pad_tensor

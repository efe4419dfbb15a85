"""`_beam_search` treats `pad_token_id=0` as unset, and fills short rows with EOS. Without EOS, it fills with -1."""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.outputs import sequences_in
from genfix.support.ownership import Stock


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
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
    # Upstream treats pad id 0 as unset; 0.5 is truthy and truncates to 0. The config is this call's own copy.
    config._pad_token_tensor = pad_tensor + 0.5
    try:
        return stock(self, input_ids, **call)
    finally:
        config._pad_token_tensor = pad_tensor

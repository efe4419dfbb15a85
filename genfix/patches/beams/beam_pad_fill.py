"""Beam search reads `pad_token_id=0` as unset and fills short rows with EOS; with no EOS, it fills with -1.

Upstream has no fix.
"""

from typing import Any

import torch

from genfix.patches.views import Stock, altered


def search(stock: Stock, self: Any, **call: Any) -> Any:
    config = call["generation_config"]
    pad = config.pad_token_id
    if pad is None or (pad != 0 and config._eos_token_tensor is not None):
        return stock(self, **call)

    # Only `beam_indices` tells where a row ends: after a stop string, the first EOS is filling too.
    if not config.return_dict_in_generate:
        call["generation_config"] = altered(
            config, return_dict_in_generate=True, output_scores=False, output_logits=False
        )
    output = stock(self, **call)
    is_filling = torch.nn.functional.pad(output.beam_indices < 0, (call["input_ids"].shape[1], 0))
    output.sequences.masked_fill_(is_filling, pad)
    return output if config.return_dict_in_generate else output.sequences

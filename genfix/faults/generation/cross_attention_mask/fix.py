"""4.49.0 drops an encoder-decoder's `attention_mask`, so the decoder attends to the source's padding.

Upstream mended it in 4.50.0.
"""

from typing import Any

from genfix.faults.ownership import Stock


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Any, **call: Any) -> Any:
    inputs = stock(self, input_ids, **call)
    if self.config.is_encoder_decoder and call.get("attention_mask") is not None:
        inputs.setdefault("attention_mask", call["attention_mask"])
    return inputs

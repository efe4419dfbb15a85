"""4.49.0 drops an encoder-decoder's `attention_mask`, so the decoder attends to the source's padding.

Upstream mended it in 4.50.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Any, **call: Any) -> Any:
    inputs = stock(self, input_ids, **call)
    if self.config.is_encoder_decoder and call.get("attention_mask") is not None:
        inputs.setdefault("attention_mask", call["attention_mask"])
    return inputs


def start_decoder(stock: Stock, self: Any, /, **call: Any) -> Any:
    """It counts here, once for each call, as a decoding step must not read the mask."""
    mask = call["model_kwargs"].get("attention_mask")
    if mask is not None and not mask.all():
        hit(__name__)
    return stock(self, **call)

"""`prepare_inputs_for_generation` drops an encoder-decoder's `attention_mask`, so cross-attention reads padding."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_inputs(stock: Stock, self: Any, /, input_ids: Any, **call: Any) -> Any:
    inputs = stock(self, input_ids, **call)
    if self.config.is_encoder_decoder and call.get("attention_mask") is not None:
        inputs.setdefault("attention_mask", call["attention_mask"])
    return inputs


def prepare_decoder_input_ids(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Only counts the hit. It runs once in each call, whereas reading the mask at each step would synchronise."""
    mask = call["model_kwargs"].get("attention_mask")
    if mask is not None and not mask.all():
        hit(__name__)
    return stock(self, **call)

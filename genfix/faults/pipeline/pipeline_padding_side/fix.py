"""The text-generation pipeline pads as the tokenizer says. On the right, the model continues the padding.

From 5.3.0 upstream changes the user's tokenizer; this patch moves the padding and leaves the tokenizer.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.left_padding import is_padded_on_the_right, padded_on_the_left


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    if is_padded_on_the_right(model_inputs) and not self.model.config.is_encoder_decoder:
        hit(__name__)
        model_inputs = padded_on_the_left(model_inputs)
    return stock(self, model_inputs, **generate_kwargs)

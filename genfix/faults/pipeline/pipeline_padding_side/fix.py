"""The text-generation pipeline pads as the tokenizer says. On the right, the model continues the padding.

From 5.3.0 upstream changes the user's tokenizer; this patch moves the padding and leaves the tokenizer.
"""

import copy
from typing import Any

from torch import Tensor

from genfix.faults.ownership import Stock
from genfix.faults.padding import padding_first


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    mask = model_inputs.get("attention_mask")
    if isinstance(mask, Tensor) and not mask[:, -1:].all() and not self.model.config.is_encoder_decoder:
        order = padding_first(mask)
        model_inputs = copy.copy(model_inputs)
        for name, value in list(model_inputs.items()):
            if isinstance(value, Tensor) and value.shape == mask.shape:
                model_inputs[name] = value.gather(1, order)
    return stock(self, model_inputs, **generate_kwargs)

"""Moves the padding of a pipeline's batch to the left."""

import copy
from typing import Any

from torch import Tensor

from genfix.support.padding import padding_first


def is_padded_on_the_right(model_inputs: Any) -> bool:
    mask = model_inputs.get("attention_mask")
    return isinstance(mask, Tensor) and not mask[:, -1:].all()


def padded_on_the_left(model_inputs: Any) -> Any:
    mask = model_inputs["attention_mask"]
    order, moved = padding_first(mask), copy.copy(model_inputs)
    for name, value in model_inputs.items():
        if isinstance(value, Tensor) and value.shape == mask.shape:
            moved[name] = value.gather(1, order)
        elif name == "cross_attention_mask":  # Its shape is [row, token, image, tile].
            moved[name] = value.take_along_dim(order[..., None, None], 1)
    return moved

"""The speech pipeline's `preprocess` takes the first axis of any array for its channels."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_MOST_CHANNELS = 8


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    samples = inputs
    if isinstance(inputs, dict):
        samples = inputs.get("array") if inputs.get("raw") is None else inputs["raw"]
    shape = tuple(getattr(samples, "shape", ()))
    if len(shape) == 2 and shape[0] > _MOST_CHANNELS >= shape[1]:
        hit(__name__)
        raise ValueError(f"audio of shape {shape} has its channels last; pass its transpose, or its mean over axis 1")
    return stock(self, inputs, **params)

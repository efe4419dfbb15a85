"""The speech pipeline's `preprocess` yields no chunk for empty audio, which its iterator takes for the last input.

The patch puts a tenth of a second of silence in its place.
"""

from typing import Any

import torch

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    key = None if not isinstance(inputs, dict) else "array" if inputs.get("raw") is None else "raw"
    if 0 not in getattr(inputs if key is None else inputs.get(key), "shape", ()):
        return stock(self, inputs, **params)
    hit(__name__)
    rate = self.feature_extractor.sampling_rate
    silence = torch.zeros(rate // 10).numpy()
    items = stock(self, silence if key is None else {**inputs, key: silence, "sampling_rate": rate}, **params)
    if not params.get("chunk_length_s"):
        return items
    # The chunk's stride is (length, left, right). A CTC model drops the right stride, which here is the whole chunk.
    # Other models ignore it. For them, a right stride of twice the length, which stock rejects from a caller, tells
    # `postprocess` below to drop the tokens.
    margin = len(silence) * (2 if self.type.startswith("seq2seq") else 1)
    return ({**item, "stride": (len(silence), 0, margin)} for item in items if item["is_last"])


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    stride = model_outputs[0].get("stride") if len(model_outputs) == 1 else None
    if stride and stride[2] == 2 * stride[0] > 0 and "tokens" in model_outputs[0]:
        model_outputs = [{**model_outputs[0], "tokens": model_outputs[0]["tokens"][:, :0]}]
    return stock(self, model_outputs, **params)

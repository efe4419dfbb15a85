"""An empty file has no chunk, and the iterator takes that for the end of the files.

The trigger is audio with no samples. Upstream has no fix.
"""

from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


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
    # One chunk that is all margin, and so has nothing to keep. Only CTC models heed the margins. For the others, one
    # that is longer than the chunk, which stock refuses from a caller, tells `postprocess` to drop the tokens.
    margin = len(silence) * (2 if self.type.startswith("seq2seq") else 1)
    return ({**item, "stride": (len(silence), 0, margin)} for item in items if item["is_last"])


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    stride = model_outputs[0].get("stride") if len(model_outputs) == 1 else None
    if stride and stride[2] == 2 * stride[0] > 0 and "tokens" in model_outputs[0]:
        model_outputs = [{**model_outputs[0], "tokens": model_outputs[0]["tokens"][:, :0]}]
    return stock(self, model_outputs, **params)

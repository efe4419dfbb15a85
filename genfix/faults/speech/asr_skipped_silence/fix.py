"""A row with no segment becomes an empty tensor of floats, and the pipeline cannot join its word times.

The trigger is such a row. Upstream has no fix.
"""

from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.speech.overhearing import is_whisper

MODEL = stand_in.MODEL


def join_segments(stock: Stock, current_segments: Any, *args: Any, **kwargs: Any) -> Any:
    joined = stock(current_segments, *args, **kwargs)
    sequences = joined[0] if isinstance(joined, tuple) else joined
    if not sequences.is_floating_point():
        return joined
    hit(__name__)
    return (sequences.long(), *joined[1:]) if isinstance(joined, tuple) else sequences.long()


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if params.get("return_timestamps") != "word" or not is_whisper(self):
        return stock(self, model_inputs, **params)
    return stand_in.forward_with(_with_a_segment_each, stock, self, model_inputs, params)


def _with_a_segment_each(generate: Stock, /, *args: Any, **options: Any) -> Any:
    output = generate(*args, **options)
    if all(output.get("segments", ())):
        return output
    hit(__name__)
    nothing = {"token_timestamps": torch.zeros(0), "result": torch.zeros(0)}
    return {**output, "segments": [segments or [nothing] for segments in output["segments"]]}

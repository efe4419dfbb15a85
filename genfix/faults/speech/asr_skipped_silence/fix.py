"""Whisper's `_pad_to_max_length` makes an empty float tensor for a row with no segment, so all tokens become floats.

With word timestamps, it makes that row's times on the model's device, and raises as the other rows' are on the CPU. The
pipeline's `_forward` also raises on such a row. The patch gives the row an empty segment for each of the two.
"""

from typing import Any

import torch

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import model_calls
from genfix.support.pipelines.capture import is_whisper
from genfix.support.pipelines.model_calls import intercept_model_calls

MODEL = model_calls.MODEL


def pad_to_max_length(stock: Stock, current_segments: Any, *args: Any, **kwargs: Any) -> Any:
    # With `force_unique_generate_call`, stock takes a segment's whole `result`, which an empty one cannot have.
    joins_times = kwargs.get("return_token_timestamps") and not kwargs.get("force_unique_generate_call")
    if joins_times and any(current_segments) and not all(current_segments):
        hit(__name__)
        nothing = _emptied(next(segments[0] for segments in current_segments if segments))
        current_segments = [segments or [nothing] for segments in current_segments]
    joined = stock(current_segments, *args, **kwargs)
    sequences = joined[0] if isinstance(joined, tuple) else joined
    if not sequences.is_floating_point():
        return joined
    hit(__name__)
    return (sequences.long(), *joined[1:]) if isinstance(joined, tuple) else sequences.long()


def _emptied(segment: dict[str, Any]) -> dict[str, Any]:
    """A segment that selects none of this one's tokens and times, and so has their devices."""
    return {**segment, "tokens": segment["tokens"][:0], "idxs": (0, 0)}


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if params.get("return_timestamps") != "word" or not is_whisper(self):
        return stock(self, model_inputs, **params)
    return intercept_model_calls(_with_a_segment_each, stock, self, model_inputs, params)


def _with_a_segment_each(generate: Stock, /, *args: Any, **options: Any) -> Any:
    output = generate(*args, **options)
    if all(output.get("segments", ())):
        return output
    hit(__name__)
    nothing = {"token_timestamps": torch.zeros(0), "result": torch.zeros(0)}
    return {**output, "segments": [segments or [nothing] for segments in output["segments"]]}

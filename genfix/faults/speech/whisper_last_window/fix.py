"""Whisper's `_postprocess_outputs` cuts each window's cross-attention at `num_frames`, which counts the whole file or
is unset.

The patch subtracts each row's `seek`, which only `generate_with_fallback` knows.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.proxies import shallow_replace

_FRAMES_PER_STEP, _FRAMES_PER_WINDOW = 2, 3000
_frames_left: ContextVar[list[int] | None] = ContextVar("genfix_frames_left", default=None)


def generate_with_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    frames = None
    if call["return_token_timestamps"]:
        frames = getattr(call["generation_config"], "num_frames", None)
        if frames is None and call["max_frames"].max() > _FRAMES_PER_WINDOW:  # The pipeline gives none for a long file.
            frames = call["max_frames"]
    token = _frames_left.set(None if frames is None else _left_of(frames, call["seek"], call["batch_idx_map"]))
    try:
        return stock(self, **call)
    finally:
        _frames_left.reset(token)


def _left_of(frames: Any, seek: Tensor, rows: list[int]) -> list[int] | None:
    """For each row that is still running. None where stock's counts serve as well."""
    totals, starts = torch.as_tensor(frames).flatten().tolist(), seek.tolist()
    if not any(starts) or len(starts) % len(totals):
        return None
    totals = [int(totals[row * len(totals) // len(starts)]) for row in rows]
    # A short file is padded to a window, so its seek can pass its end.
    left = [
        total - starts[row] if total - starts[row] >= _FRAMES_PER_STEP else total
        for total, row in zip(totals, rows, strict=True)
    ]
    return left if min(left) < _FRAMES_PER_WINDOW else None


def postprocess_outputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    left = _frames_left.get()
    # A retry at another temperature has fewer rows, and nothing says which.
    if left and (len(set(left)) == 1 or len(left) == len(call["seek_outputs"]["sequences"])):
        hit(__name__)
        frames = left[0] if len(set(left)) == 1 else left
        call["generation_config"] = shallow_replace(call["generation_config"], num_frames=frames)
    return stock(self, **call)

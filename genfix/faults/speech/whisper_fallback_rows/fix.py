"""Whisper numbers a row in three ways, in the call, the window and the retry, and uses one number for another.

The trigger is a row whose numbers differ, or a retry beside beams. Upstream has no fix.
"""

import copy
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


@dataclass
class _Window:
    files: list[int]  # for each of its rows, the row in the call
    retried: list[int]  # the rows of the next try
    rows: list[int] = field(default_factory=list)  # those of this try
    skipped: dict[int, bool] = field(default_factory=dict)


_window: ContextVar[_Window | None] = ContextVar("genfix_whisper_window", default=None)


def generate_with_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    files, config, by_file = call["batch_idx_map"], call["generation_config"], call["do_condition_on_prev_tokens"]
    window, beams = _Window(files, list(range(len(files)))), config.num_beams
    call["do_condition_on_prev_tokens"] = by_row = [by_file[file] for file in files]
    token = _window.set(window)
    try:
        sequences, outputs, skipped, _, *more = stock(self, **call)
    finally:
        _window.reset(token)
    if config.num_beams != beams or (config.condition_on_prev_tokens and files != list(range(len(files)))):
        hit(__name__)
    if config.num_beams != beams:
        config.num_beams = beams
    for file, verdict in zip(files, by_row, strict=True):
        by_file[file] = verdict
    return sequences, outputs, [window.skipped.get(row, stocks) for row, stocks in enumerate(skipped)], by_file, *more


def prepare_decoder_input_ids(stock: Stock, /, **call: Any) -> Any:
    """Stock asks the call's first file, and those that have ended, whether this window's rows have a history."""
    files, by_file, segments = call["batch_idx_map"], call["do_condition_on_prev_tokens"], call["current_segments"]
    if len(by_file) == 1 or not any(by_file):
        return stock(**call)
    histories: list[Any] = [segments[file] if by_file[file] else [] for file in files]
    if all(histories) and segments[0]:
        return stock(**call)
    hit(__name__)
    prompts = call["init_tokens"]
    # In front goes a file that is in no window, and that has a history if any row has.
    call["current_segments"] = [max(histories, key=len), *histories]
    call["init_tokens"] = prompts[[0, *files]] if isinstance(prompts, Tensor) else prompts
    call["do_condition_on_prev_tokens"] = [True] * (len(files) + 1)
    call["batch_idx_map"] = list(range(1, len(files) + 1))
    return stock(**call)


def postprocess_outputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Stock calls it once for each try, and there needs the length of each row's audio for its word times."""
    if (window := _window.get()) is None:
        return stock(self, **call)
    window.rows, window.retried = window.retried, []
    files = [window.files[row] for row in window.rows]
    frames: Any = getattr(call["generation_config"], "num_frames", None)
    if len(files) < len(window.files):
        hit(__name__)
    # With a static cache, stock pads each try back to the whole batch, and afterwards drops those rows.
    if (prompts := call.get("decoder_input_ids")) is not None:
        files += files[-1:] * (len(prompts) - len(files))
    if "batch_idx_map" in call:
        call["batch_idx_map"] = files
    elif hasattr(frames, "__len__") and max(files) < len(frames) and files != list(range(len(frames))):
        hit(__name__)
        call["generation_config"] = config = copy.copy(call["generation_config"])
        config.num_frames = [int(frames[file]) for file in files]
    return stock(self, **call)


def need_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    if (window := _window.get()) is None or call["index"] >= len(window.rows):
        return stock(self, **call)
    if call["logits_processor"]:
        beams = call["generation_config"].num_beams or 1
        call["logits_processor"] = [_by_row_of_the_try(step, window, beams) for step in call["logits_processor"]]
    is_retried, is_skipped = stock(self, **call)
    row = window.rows[call["index"]]
    window.skipped[row] = is_skipped
    if is_retried:
        window.retried.append(row)
    return is_retried, is_skipped


def _by_row_of_the_try(step: Any, window: _Window, beams: int) -> Any:
    """The detector of silence has a value for each row of the window, or, after a one-token prompt, for each beam."""
    if not hasattr(step, "no_speech_prob"):
        return step
    rows = window.rows if step.start_of_trans_offset > 1 else [row * beams for row in range(len(window.rows))]
    if rows == list(range(len(rows))) or rows[-1] >= len(step.no_speech_prob):
        return step
    hit(__name__)
    found, step = step.no_speech_prob, copy.copy(step)
    step._no_speech_prob = found[rows]
    return step

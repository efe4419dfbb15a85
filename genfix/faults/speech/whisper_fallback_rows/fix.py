"""Whisper's `generate_with_fallback` and its helpers use one kind of row index where another is meant.

A row has three indices: its file in the call's batch, its row in the current window of 30 s, and its row in the current
attempt. If file 0 has ended and only file 2 is retried at a higher temperature, those are 2, 1 and 0. `batch_idx_map`
maps the second to the first. `_Window` tracks all three, and each wrapper translates the index that its method gets
wrong. A retry also sets `num_beams` to 1 on the shared config, which the patch undoes.
"""

import copy
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


@dataclass
class _Window:
    files: list[int]  # For each row of the window, its file.
    next_rows: list[int]  # The window's rows in the next attempt.
    rows: list[int] = field(default_factory=list)  # The window's rows in this attempt.
    skipped: dict[int, bool] = field(default_factory=dict)


_window: ContextVar[_Window | None] = ContextVar("genfix_whisper_window", default=None)


def generate_with_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    files, config, by_file = call["batch_idx_map"], call["generation_config"], call["do_condition_on_prev_tokens"]
    window, beams = _Window(files, list(range(len(files)))), config.num_beams
    # Stock writes these flags in place by row, but its caller reads them by file.
    call["do_condition_on_prev_tokens"] = by_row = [by_file[file] for file in files]
    token = _window.set(window)
    try:
        sequences, outputs, skipped, _, *more = stock(self, **call)
    finally:
        _window.reset(token)
    rows_differ_from_files = files != list(range(len(files)))
    if config.num_beams != beams or (config.condition_on_prev_tokens and rows_differ_from_files):
        hit(__name__)
    if config.num_beams != beams:
        config.num_beams = beams
    for file, is_conditioned in zip(files, by_row, strict=True):
        by_file[file] = is_conditioned
    return (
        sequences,
        outputs,
        [window.skipped.get(row, stock_skipped) for row, stock_skipped in enumerate(skipped)],
        by_file,
        *more,
    )


def prepare_decoder_input_ids(stock: Stock, /, **call: Any) -> Any:
    """Gives each row its own previous tokens as a prompt.

    Stock conditions the whole window only if file 0 has segments, even after that file has ended.
    """
    files, by_file, segments = call["batch_idx_map"], call["do_condition_on_prev_tokens"], call["current_segments"]
    if len(by_file) == 1 or not any(by_file):
        return stock(**call)
    histories: list[Any] = [segments[file] if by_file[file] else [] for file in files]
    if all(histories) and segments[0]:
        return stock(**call)
    hit(__name__)
    prompts = call["init_tokens"]
    # So a dummy with segments becomes file 0. It is never decoded, as `batch_idx_map` selects files 1 to n.
    call["current_segments"] = [max(histories, key=len), *histories]
    call["init_tokens"] = prompts[[0, *files]] if isinstance(prompts, Tensor) else prompts
    call["do_condition_on_prev_tokens"] = [True] * (len(files) + 1)
    call["batch_idx_map"] = list(range(1, len(files) + 1))
    return stock(**call)


def postprocess_outputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    """Stock calls this once for each attempt. Word timestamps there need the `num_frames` of the attempt's files."""
    if (window := _window.get()) is None:
        return stock(self, **call)
    if window.next_rows:  # There are none if an override calls the method again.
        window.rows, window.next_rows = window.next_rows, []
    files = [window.files[row] for row in window.rows]
    frames: Any = getattr(call["generation_config"], "num_frames", None)
    if len(files) < len(window.files):
        hit(__name__)
    # With a static cache, stock pads each attempt to the whole batch, and drops the added rows afterwards.
    if (prompts := call.get("decoder_input_ids")) is not None:
        files += files[-1:] * (len(prompts) - len(files))
    # Newer releases select `num_frames` by `batch_idx_map`. Older ones read it from the config, by row.
    if "batch_idx_map" in call:
        call["batch_idx_map"] = files
    elif hasattr(frames, "__len__") and files and max(files) < len(frames) and files != list(range(len(frames))):
        hit(__name__)
        call["generation_config"] = config = copy.copy(call["generation_config"])
        config.num_frames = [int(frames[file]) for file in files]
    return stock(self, **call)


def need_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    # A higher index is a static cache's padding.
    if (window := _window.get()) is None or call["index"] >= len(window.rows):
        return stock(self, **call)
    if call["logits_processor"]:
        beams = call["generation_config"].num_beams or 1
        call["logits_processor"] = [
            _reindex_no_speech_prob(processor, window, beams) for processor in call["logits_processor"]
        ]
    is_retried, is_skipped = stock(self, **call)
    row = window.rows[call["index"]]
    window.skipped[row] = is_skipped
    if is_retried:
        window.next_rows.append(row)
    return is_retried, is_skipped


def _reindex_no_speech_prob(processor: Any, window: _Window, beams: int) -> Any:
    """Returns the processor with `no_speech_prob` indexed by the rows of this attempt.

    `WhisperNoSpeechDetection` has a value for each row of the window. After a one-token prompt it reads the scores,
    and so has one for each beam of this attempt.
    """
    if not hasattr(processor, "no_speech_prob"):
        return processor
    has_a_longer_prompt = processor.start_of_trans_offset > 1
    rows = window.rows if has_a_longer_prompt else [row * beams for row in range(len(window.rows))]
    # If the detector has fewer values than that, its layout is unknown, and stock's indexing stays.
    if rows == list(range(len(rows))) or rows[-1] >= len(processor.no_speech_prob):
        return processor
    hit(__name__)
    found, processor = processor.no_speech_prob, copy.copy(processor)
    processor._no_speech_prob = found[rows]
    return processor

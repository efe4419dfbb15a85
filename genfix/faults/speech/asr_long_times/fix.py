"""The speech pipeline's `_forward` keeps only Whisper's tokens, whose timestamps restart in each window of 30 s.

From 4.53, `_decode_asr` guesses where a window began. The true offsets are in the segments that generate() passes to
`_pad_to_max_length`. The patch captures those, and `postprocess` adds the offsets to the timestamp tokens. It also
inserts or drops a timestamp where they would not pair up.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.capture import Capture, chunk_count, is_whisper, pop_field

_TIMESTAMPS_KEY = "genfix_stamps"
_TIME_PRECISION = 0.02
_SEGMENTS = Capture("whisper_segments")


@dataclass
class _Timestamps:
    """One file's timestamp tokens. `replacements[i]` has the zero to two tokens that replace `written[i]`."""

    timestamp_begin: int
    written: list[int] = field(default_factory=list)
    replacements: list[list[int]] = field(default_factory=list)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not is_whisper(self) or not params.get("return_timestamps"):
        return stock(self, model_inputs, **params)
    outputs, captured = _SEGMENTS.run(stock, self, model_inputs, params)
    # With several returned sequences, only each chunk's best one is kept.
    by_row = captured[-1][:: len(captured[-1]) // chunk_count(outputs)] if captured else []
    timestamp_begin = self.tokenizer.convert_tokens_to_ids("<|notimestamps|>") + 1
    if any(stamps := [_absolute_timestamps(segments, timestamp_begin) for segments in by_row]):
        hit(__name__)
        outputs[_TIMESTAMPS_KEY] = stamps
    return outputs


def pad_to_max_length(stock: Stock, current_segments: Any, *args: Any, **kwargs: Any) -> Any:
    if "bos_token_tensor" not in kwargs:  # A call that has it builds the prompt for the next window.
        _SEGMENTS.record(current_segments)
    return stock(current_segments, *args, **kwargs)


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    for output in model_outputs:
        if stamps := pop_field(output, _TIMESTAMPS_KEY):
            _shift_timestamps(output, stamps)
    return stock(self, model_outputs, **params)


def _shift_timestamps(output: dict[str, Any], stamps: _Timestamps) -> None:
    """Replaces the timestamps in the tokens that arrive. If a subclass has edited the timestamps, nothing changes."""
    tokens = output["tokens"][0].tolist()
    if [token for token in tokens if token >= stamps.timestamp_begin] != stamps.written:
        return
    replacements = iter(stamps.replacements)
    moved: list[int] = []
    sources: list[int] = []
    for position, token in enumerate(tokens):
        new = next(replacements) if token >= stamps.timestamp_begin else [token]
        moved += new
        # Each new token takes its word time from one old position. An inserted timestamp takes that of the token before
        # it, and a dropped one takes none.
        sources += ([], [position], [max(position - 1, 0), position])[len(new)]
    output["tokens"] = torch.tensor([moved])
    if "token_timestamps" in output:
        times = output["token_timestamps"][0]
        output["token_timestamps"] = [times[[position for position in sources if position < len(times)]]]


def _absolute_timestamps(segments: list[dict[str, Any]], timestamp_begin: int) -> _Timestamps | None:
    """The timestamps as counted from the start of the file, or None if all segments are in the first window.

    A timestamp token is `timestamp_begin` plus a number of 20 ms steps. All times here are in such steps.
    """
    found, is_shifted = _Timestamps(timestamp_begin), False
    closing: list[int] = []
    for segment in segments:
        tokens = segment["tokens"].tolist()
        start, end = (round(float(segment[side]) / _TIME_PRECISION) for side in ("start", "end"))
        if not (stamps := [token for token in tokens if token >= timestamp_begin]):
            continue
        # Whisper splits a window at each pair of adjacent timestamps. Such a segment lasts from its first timestamp to
        # its second, and its `start` is the window's plus the first. Otherwise `start` is the window's.
        was_split = len(stamps) > 1 and end - start == stamps[1] - stamps[0]
        window_start = start - (stamps[0] - timestamp_begin) if was_split else start
        # The results may lie beyond the vocabulary, but `_decode_asr` only does arithmetic on them.
        replacements = [[stamp + window_start] for stamp in stamps]
        replacements[0] = closing + replacements[0]  # The previous segment may lack its closing timestamp.
        closing = []
        if segment is not segments[-1]:
            if len(stamps) > 2 and tokens[-2] >= timestamp_begin:
                # The last timestamp opens a segment that the next window decodes again.
                replacements[-1] = []
            elif len(stamps) == 1 and tokens[-1] < timestamp_begin:
                # The segment has no closing timestamp, so the next segment's opening one would be read as that.
                closing = [timestamp_begin + end]
        found.written += stamps
        found.replacements += replacements
        is_shifted = is_shifted or window_start > 0
    return found if is_shifted else None

"""The pipeline keeps only the tokens, whose times count from their window's start (upstream reports 31942 and 34210).

The trigger is a segment in a later window. Upstream has guessed the windows since 4.53.0.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.speech.overhearing import Overheard, chunks_in, is_whisper, take

_TIMED = "genfix_timed_tokens"
_SECONDS_A_STEP = 0.02
_SEGMENTS = Overheard("whisper_segments")


@dataclass
class _TimedTokens:
    """One file's tokens, with stamps that count from its start, and the place of each among stock's."""

    tokens: list[int] = field(default_factory=list)
    places: list[int] = field(default_factory=list)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not is_whisper(self) or not params.get("return_timestamps"):
        return stock(self, model_inputs, **params)
    outputs, noted = _SEGMENTS.during(stock, self, model_inputs, params)
    by_row = noted[-1][:: len(noted[-1]) // chunks_in(outputs)] if noted else []  # Each chunk's best candidate.
    first_stamp = self.tokenizer.convert_tokens_to_ids("<|notimestamps|>") + 1
    if any(timed := [_from_the_files_start(segments, first_stamp) for segments in by_row]):
        hit(__name__)
        outputs[_TIMED] = timed
    return outputs


def join_segments(stock: Stock, current_segments: Any, *args: Any, **kwargs: Any) -> Any:
    if "bos_token_tensor" not in kwargs:
        _SEGMENTS.note(current_segments)  # The others are joined to prompt the next window.
    return stock(current_segments, *args, **kwargs)


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    for output in model_outputs:
        if timed := take(output, _TIMED):
            output["tokens"] = torch.tensor([timed.tokens])
            if "token_timestamps" in output:
                output["token_timestamps"] = [output["token_timestamps"][0][timed.places]]
    return stock(self, model_outputs, **params)


def _from_the_files_start(segments: list[dict[str, Any]], first_stamp: int) -> _TimedTokens | None:
    """None if all of them are in the first window."""
    timed, place, is_moved = _TimedTokens(), 0, False
    for segment in segments:
        tokens = segment["tokens"].tolist()
        start, end = (round(float(segment[side]) / _SECONDS_A_STEP) for side in ("start", "end"))
        stamps = [token - first_stamp for token in tokens if token >= first_stamp]
        # A segment that is its window's only one has the window's start for its own.
        window = start - stamps[0] if len(stamps) > 1 and end - start == stamps[1] - stamps[0] else start
        moved = [token + window * (token >= first_stamp) for token in tokens]
        places = list(range(place, place := place + len(tokens)))
        if tokens and segment is not segments[-1]:
            if len(stamps) > 2 and tokens[-2] >= first_stamp:  # The last stamp opens what the next window hears again.
                del moved[-1], places[-1]
            elif len(stamps) == 1 and tokens[-1] < first_stamp:  # Or the next segment's start would close it.
                moved, places = [*moved, first_stamp + end], [*places, places[-1]]
        timed.tokens += moved
        timed.places += places
        is_moved = is_moved or window > 0
    return timed if is_moved else None

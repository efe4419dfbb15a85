"""The pipeline keeps only the tokens, whose times count from their window's start (upstream reports 31942 and 34210).

The trigger is a segment in a later window. Upstream has guessed the windows since 4.53.0.
"""

from dataclasses import dataclass, field
from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.speech.overhearing import Overheard, chunks_in, is_whisper, take

_STAMPS = "genfix_stamps"
_SECONDS_A_STEP = 0.02
_SEGMENTS = Overheard("whisper_segments")


@dataclass
class _Stamps:
    """One file's time stamps as Whisper wrote them, and what takes the place of each to count from the file's start."""

    first_stamp: int
    written: list[int] = field(default_factory=list)
    replacements: list[list[int]] = field(default_factory=list)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not is_whisper(self) or not params.get("return_timestamps"):
        return stock(self, model_inputs, **params)
    outputs, noted = _SEGMENTS.during(stock, self, model_inputs, params)
    by_row = noted[-1][:: len(noted[-1]) // chunks_in(outputs)] if noted else []  # Each chunk's best candidate.
    first_stamp = self.tokenizer.convert_tokens_to_ids("<|notimestamps|>") + 1
    if any(stamps := [_from_the_files_start(segments, first_stamp) for segments in by_row]):
        hit(__name__)
        outputs[_STAMPS] = stamps
    return outputs


def join_segments(stock: Stock, current_segments: Any, *args: Any, **kwargs: Any) -> Any:
    if "bos_token_tensor" not in kwargs:
        _SEGMENTS.note(current_segments)  # The others are joined to prompt the next window.
    return stock(current_segments, *args, **kwargs)


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    for output in model_outputs:
        if stamps := take(output, _STAMPS):
            _move_stamps(output, stamps)
    return stock(self, model_outputs, **params)


def _move_stamps(output: dict[str, Any], stamps: _Stamps) -> None:
    """It changes the tokens that arrive, as a subclass may have edited them. If it has edited stamps, they stay."""
    tokens = output["tokens"][0].tolist()
    if [token for token in tokens if token >= stamps.first_stamp] != stamps.written:
        return
    replacements = iter(stamps.replacements)
    moved: list[int] = []
    places: list[int] = []
    for place, token in enumerate(tokens):
        new = next(replacements) if token >= stamps.first_stamp else [token]
        moved += new
        places += [max(place - 1, 0), place][
            2 - len(new) :
        ]  # A stamp that is added has the time of the word before it.
    output["tokens"] = torch.tensor([moved])
    if "token_timestamps" in output:
        times = output["token_timestamps"][0]
        output["token_timestamps"] = [times[[place for place in places if place < len(times)]]]


def _from_the_files_start(segments: list[dict[str, Any]], first_stamp: int) -> _Stamps | None:
    """None if all of them are in the first window."""
    found, is_moved = _Stamps(first_stamp), False
    closing: list[int] = []
    for segment in segments:
        tokens = segment["tokens"].tolist()
        start, end = (round(float(segment[side]) / _SECONDS_A_STEP) for side in ("start", "end"))
        if not (stamps := [token for token in tokens if token >= first_stamp]):
            continue
        # A segment that is its window's only one has the window's start for its own.
        is_one_of_several = len(stamps) > 1 and end - start == stamps[1] - stamps[0]
        window = start - (stamps[0] - first_stamp) if is_one_of_several else start
        replacements = [[stamp + window] for stamp in stamps]
        replacements[0][:0], closing = closing, []
        if segment is not segments[-1]:
            if len(stamps) > 2 and tokens[-2] >= first_stamp:  # The last stamp opens what the next window hears again.
                replacements[-1] = []
            elif len(stamps) == 1 and tokens[-1] < first_stamp:  # Or the next segment's start would close it.
                closing = [first_stamp + end]
        found.written += stamps
        found.replacements += replacements
        is_moved = is_moved or window > 0
    return found if is_moved else None

"""Asks the stopping criteria about each token of an accepted block except the last."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.criteria import is_stocks_criterion
from genfix.faults.assisted_decoding.assisted_stop.memory import Memory


@dataclass
class _Asked:
    criterion: Any
    stops: Tensor
    has_changed: bool = False  # Whether the question about the first token has changed the criterion's memory.
    had_stopped: bool | None = None  # None until someone needs to know.


class BlockStops:
    def __init__(self, input_ids: Tensor, start: int, scores: Any, *, follows_a_hidden_draft: bool) -> None:
        self._ids, self._start, self._scores = input_ids, start, scores
        self._count = input_ids.shape[1] - start - 1
        # Stock would have asked about the end of that draft, and any stop there would have been the block's end.
        self._drafts_end = self._count - 1 if follows_a_hidden_draft and self._count else None
        self._certain = input_ids.new_zeros(self._count, dtype=torch.bool)
        self._asked: list[_Asked] = []

    def ask(self, criteria: list[Any]) -> bool:
        """Whether a stop is known. A criterion may pass its tokens on, so it is shown none after that."""
        ids, start = self._ids, self._start
        for criterion in criteria if self._count else ():
            # Nearly every call has these two criteria, so they are evaluated for the whole block at once.
            kind = type(criterion).__name__ if is_stocks_criterion(criterion) else None
            if kind == "EosTokenCriteria":
                self._certain = self._certain | criterion(ids[0, start:-1, None], None)
            elif kind == "MaxLengthCriteria":
                lengths = torch.arange(start + 1, ids.shape[1], device=ids.device)
                self._certain = self._certain | (lengths >= criterion.max_length)
            elif kind != "MaxTimeCriteria":  # Once the time is up, it would stop at any token. They all came at once.
                self._asked.append(_Asked(criterion, torch.zeros_like(self._certain)))
        return bool(self._asked) and any(map(self._ask_all, range(self._count)))

    def ask_about(self, criterion: Any, length: int) -> Any:
        scores = self._scores and self._scores[: len(self._scores) - (self._ids.shape[1] - length)]
        return criterion(self._ids[:, :length], scores)

    @property
    def as_answered(self) -> Tensor:
        stops = self._certain
        for asked in self._asked:
            stops = stops | asked.stops
        return stops

    @property
    def in_the_text(self) -> Tensor:
        """Without the criteria that had stopped before this block. It reads values, so it is for the end of a call."""
        stops = self._certain.clone()
        for asked in self._asked:
            if not (self._had_stopped(asked) and asked.stops.all()):
                stops |= asked.stops
            elif self._drafts_end is not None:
                stops[-1] |= asked.stops[-1]
        return stops

    def _ask_all(self, place: int) -> bool:
        """Whether one is known to stop at this token."""
        stopping = []
        for asked in self._asked:
            memory = None if place or is_stocks_criterion(asked.criterion) else Memory(asked.criterion)
            try:
                answer = self.ask_about(asked.criterion, self._start + place + 1)
                asked.stops[place : place + 1] |= (
                    answer.flatten().to(asked.stops) if isinstance(answer, Tensor) else bool(answer)
                )
            except Exception as error:
                if place and self.in_the_text[:place].any():  # Plain decoding would not have come this far.
                    return True
                if not _may_need_more_tokens(error):
                    raise
                continue
            asked.has_changed |= memory is not None and memory.has_changed()
            if self._is_known_to_stop(asked.criterion, answer, place):
                stopping.append(asked)
        return bool(stopping) and (place == self._drafts_end or not all(map(self._had_stopped, stopping)))

    def _is_known_to_stop(self, criterion: Any, answer: Any, place: int) -> bool:
        """A tensor is read only where stock would have read it, and only if that waits for no device."""
        if not isinstance(answer, Tensor):
            return bool(answer)
        return place == self._drafts_end and not is_stocks_criterion(criterion) and answer.is_cpu and bool(answer)

    def _had_stopped(self, asked: _Asked) -> bool:
        """One that reads a clock or a flag stops at any text. One that has changed has found its stop just now."""
        if asked.had_stopped is None:
            asked.had_stopped = False
            is_settled = is_stocks_criterion(asked.criterion) or asked.has_changed or self._drafts_end == 0
            if not is_settled and asked.stops[0]:
                with suppress(Exception):  # If it needs a new token, it reads the text.
                    asked.had_stopped = bool(self.ask_about(asked.criterion, self._start))
        return asked.had_stopped


def _may_need_more_tokens(error: Exception) -> bool:
    """A later question may find enough. Any other error is the criterion's way to end the call."""
    return isinstance(error, IndexError) or (type(error) is RuntimeError and "size" in str(error))

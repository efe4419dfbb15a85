"""Asks the stopping criteria about each token of an accepted block except the last."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.criteria import attributes_of, is_stocks_criterion


@dataclass
class _Asked:
    criterion: Any
    stops: Tensor
    has_changed: bool = False  # Whether the question about the first token has changed the criterion's attributes.
    had_stopped: bool | None = None  # None until someone needs to know.


class BlockStops:
    def __init__(self, criteria: Any, input_ids: Tensor, start: int, scores: Any) -> None:
        self._ids, self._start, self._scores = input_ids, start, scores
        end = input_ids.shape[1]
        self._certain = input_ids.new_zeros(end - start - 1, dtype=torch.bool)
        self._asked: list[_Asked] = []
        for criterion in criteria if end - start > 1 else ():
            # Nearly every call has these two criteria, so they are evaluated for the whole block at once.
            kind = type(criterion).__name__ if is_stocks_criterion(criterion) else None
            if kind == "EosTokenCriteria":
                self._certain = self._certain | criterion(input_ids[0, start:-1, None], None)
            elif kind == "MaxLengthCriteria":
                lengths = torch.arange(start + 1, end, device=input_ids.device)
                self._certain = self._certain | (lengths >= criterion.max_length)
            elif kind != "MaxTimeCriteria":  # Once the time is up, it would stop at any token. They all came at once.
                self._asked.append(_Asked(criterion, torch.zeros_like(self._certain)))
        # A criterion may pass its tokens on, so it is shown none after a stop that is known.
        self.has_a_known_stop = bool(self._asked) and any(map(self._ask_all, range(end - start - 1)))

    @property
    def as_answered(self) -> Tensor:
        return self._with(self._asked)

    @property
    def in_the_text(self) -> Tensor:
        """Without the criteria that had stopped before this block. It reads values, so it is for the end of a call."""
        return self._with([asked for asked in self._asked if not self._had_stopped(asked)])

    def _with(self, those: list[_Asked]) -> Tensor:
        stops = self._certain
        for asked in those:
            stops = stops | asked.stops
        return stops

    def _ask_all(self, place: int) -> bool:
        """Whether one stops at this token. Only a plain `True` counts, since a tensor's value is on the device."""
        stopping = []
        for asked in [*self._asked]:
            before = None if place else attributes_of(asked.criterion)
            try:
                answer = self._ask(asked.criterion, self._start + place + 1)
                asked.stops[place : place + 1] |= (
                    answer.flatten().to(asked.stops) if isinstance(answer, Tensor) else bool(answer)
                )
            except Exception:  # Stock asks none of this. Its own question follows, and may raise.
                self._asked = [other for other in self._asked if other is not asked]
                continue
            asked.has_changed |= before is not None and before != attributes_of(asked.criterion)
            if answer is True:
                stopping.append(asked)
        return not all(map(self._had_stopped, stopping))

    def _had_stopped(self, asked: _Asked) -> bool:
        """One that reads a clock or a flag stops at any text. One that has changed has found its stop just now."""
        if asked.had_stopped is None:
            asked.had_stopped = False
            if not (is_stocks_criterion(asked.criterion) or asked.has_changed) and asked.stops[0]:
                with suppress(Exception):  # If it needs a new token, it reads the text.
                    asked.had_stopped = bool(self._ask(asked.criterion, self._start))
        return asked.had_stopped

    def _ask(self, criterion: Any, length: int) -> Any:
        scores = self._scores and self._scores[: len(self._scores) - (self._ids.shape[1] - length)]
        return criterion(self._ids[:, :length], scores)

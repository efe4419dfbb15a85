"""Asks the stopping criteria about each token of an accepted block except the last."""

from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor


class _Answers(NamedTuple):
    criterion: Any
    stops: Tensor
    has_changed: bool  # Whether the question about the first token has changed the criterion's attributes.


class BlockStops:
    def __init__(self, criteria: Any, input_ids: Tensor, start: int, scores: Any) -> None:
        self._list_class, self._ids, self._start, self._scores = type(criteria), input_ids, start, scores
        end = input_ids.shape[1]
        self._certain = input_ids.new_zeros(end - start - 1, dtype=torch.bool)
        self._asked: list[_Answers] = []
        for criterion in criteria if end - start > 1 else ():
            # Nearly every call has these two criteria, so they are evaluated for the whole block at once.
            kind = type(criterion).__name__ if is_stocks_criterion(criterion) else None
            if kind == "EosTokenCriteria":
                self._certain = self._certain | criterion(input_ids[0, start:-1, None], None)
            elif kind == "MaxLengthCriteria":
                lengths = torch.arange(start + 1, end, device=input_ids.device)
                self._certain = self._certain | (lengths >= criterion.max_length)
            elif kind != "MaxTimeCriteria":  # Once the time is up, it would stop at any token. They all came at once.
                with suppress(Exception):  # Stock asks none of this. Its own question follows, and may raise.
                    self._asked.append(self._answers_of(criterion))

    @property
    def as_answered(self) -> Tensor:
        return self._with(self._asked)

    @cached_property
    def in_the_text(self) -> Tensor:
        """Without the criteria that had stopped before this block. It reads values, so it is for the end of a call."""
        return self._with([answers for answers in self._asked if not self._had_stopped(answers)])

    def _answers_of(self, criterion: Any) -> _Answers:
        before, first = attributes_of(criterion), self._ask(criterion, self._start + 1)
        has_changed = attributes_of(criterion) != before
        later = (self._ask(criterion, length) for length in range(self._start + 2, self._ids.shape[1]))
        return _Answers(criterion, torch.cat([first, *later]), has_changed)

    def _with(self, asked: list[_Answers]) -> Tensor:
        stops = self._certain
        for answers in asked:
            stops = stops | answers.stops
        return stops

    def _had_stopped(self, answers: _Answers) -> bool:
        """One that reads a clock or a flag stops at any text. One that has changed has found its stop just now."""
        if is_stocks_criterion(answers.criterion) or answers.has_changed or not answers.stops[0]:
            return False
        try:
            return bool(self._ask(answers.criterion, self._start))
        except Exception:  # It needs a new token, and so reads the text.
            return False

    def _ask(self, criterion: Any, length: int) -> Tensor:
        scores = self._scores and self._scores[: len(self._scores) - (self._ids.shape[1] - length)]
        answer: Tensor = self._list_class([criterion])(self._ids[:, :length], scores)
        return answer.flatten()


def is_stocks_criterion(criterion: Any) -> bool:
    return type(criterion).__module__.startswith("transformers.")


def attributes_of(criterion: Any) -> list[Any]:
    """Enough to see a flag or a counter change, also in a container with an entry for each row. There is one row."""
    return [_mark_of(value) for value in getattr(criterion, "__dict__", {}).values()]


def _mark_of(value: Any) -> Any:
    if isinstance(value, list | set | dict):
        return len(value), *map(id, islice(value.values() if isinstance(value, dict) else value, 1))
    if isinstance(value, Tensor) and not value.is_inference():
        return id(value), value._version
    return id(value)

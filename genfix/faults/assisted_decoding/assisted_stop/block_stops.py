"""Asks the stopping criteria about each token of an accepted block except the last."""

from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor


class _Answers(NamedTuple):
    criterion: Any
    stops: list[Tensor]
    has_changed: bool  # Whether the question about the first token has changed the criterion's attributes.


class BlockStops:
    """`draft_stop` is what the criteria said of this round's whole draft, on releases that ask them."""

    def __init__(self, criteria: Any, input_ids: Tensor, start: int, scores: Any, draft_stop: Tensor | None) -> None:
        self._list_class, self._ids, self._start, self._scores = type(criteria), input_ids, start, scores
        self._draft_stop = draft_stop
        end = input_ids.shape[1]
        self._certain = input_ids.new_zeros(end - start - 1, dtype=torch.bool)
        self._asked: list[_Answers] = []
        for criterion in criteria if end - start > 1 else ():
            # Nearly every call has these two criteria, so they are evaluated for the whole block at once.
            kind = type(criterion).__name__ if _is_transformers_own(criterion) else None
            if kind == "EosTokenCriteria":
                self._certain = self._certain | criterion(input_ids[0, start:-1, None], None)
            elif kind == "MaxLengthCriteria":
                lengths = torch.arange(start + 1, end, device=input_ids.device)
                self._certain = self._certain | (lengths >= criterion.max_length)
            elif kind != "MaxTimeCriteria":  # Once the time is up, it would stop at any token. They all came at once.
                before, first = _attributes_of(criterion), self._ask(criterion, start + 1)
                self._asked.append(_Answers(criterion, [first], _attributes_of(criterion) != before))
        for length in range(start + 2, end):
            for answers in self._asked:
                answers.stops.append(self._ask(answers.criterion, length))

    @property
    def as_answered(self) -> Tensor:
        return self._with(self._asked)

    @cached_property
    def in_the_text(self) -> Tensor:
        """Without the criteria that had stopped before this block. It reads values, so it is for the end of a call."""
        return self._with([answers for answers in self._asked if not self._had_stopped(answers)])

    def _with(self, asked: list[_Answers]) -> Tensor:
        stops = self._certain
        for answers in asked:
            stops = stops | torch.cat(answers.stops)
        return stops

    def _had_stopped(self, answers: _Answers) -> bool:
        """A criterion may read a clock or a flag, or remember that the draft had a stop. It then stops at any text."""
        if _is_transformers_own(answers.criterion) or not answers.stops[0]:
            return False
        if answers.has_changed and (self._draft_stop is None or not self._draft_stop.any()):
            return False  # It remembers the stop that it has just found.
        try:
            return bool(self._ask(answers.criterion, self._start))
        except Exception:  # It needs a new token, and so reads the text.
            return False

    def _ask(self, criterion: Any, length: int) -> Tensor:
        scores = self._scores and self._scores[: len(self._scores) - (self._ids.shape[1] - length)]
        answer: Tensor = self._list_class([criterion])(self._ids[:, :length], scores)
        return answer.flatten()


def _is_transformers_own(criterion: Any) -> bool:
    return type(criterion).__module__.startswith("transformers.")


def _attributes_of(criterion: Any) -> list[Any]:
    """Enough to see a flag or a counter change, also in a list with an entry for each row. There is only one row."""
    values = getattr(criterion, "__dict__", {}).values()
    return [(len(value), *map(id, value[:1])) if isinstance(value, list) else id(value) for value in values]

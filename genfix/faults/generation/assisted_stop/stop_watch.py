"""Asks the stopping criteria of assisted decoding about every accepted token, and not only a block's last."""

import inspect
from functools import cache
from typing import Any

import torch
from torch import Tensor

from genfix.faults.generation.assisted_stop.held_stream import HeldStream
from genfix.faults.generation.assisted_stop.output import CacheRewinder


class StopWatch:
    def __init__(self, prompt_length: int, stream: HeldStream | None, cache: CacheRewinder, is_synced: bool) -> None:
        self.accepted_length = self._prompt_length = prompt_length
        self._stream = stream
        self._cache = cache
        self._is_synced = is_synced
        self._questions = 0
        self._stops: list[Tensor] = []

    def listening_to(self, criteria: Any) -> Any:
        """A list of the same criteria, whose answers go through this watch."""
        watched = _watched_list()(criteria)
        watched.watch = self
        return watched

    def answer(self, criteria: Any, input_ids: Tensor, scores: Any, **options: Any) -> Any:
        self._questions += 1
        if input_ids.shape[1] == 0:  # Stock fails on this question. Past it, it would cut the mask to nothing.
            raise ValueError("prompt lookup cannot be used with inputs_embeds alone on this transformers release")
        if input_ids.shape[1] <= self._prompt_length:  # An empty draft: the prompt's own end is no stop.
            return input_ids.new_zeros(1, dtype=torch.bool)
        is_draft = _asks_about_drafts() and self._questions % 2
        if is_draft or input_ids.shape[1] <= self.accepted_length or (self._is_synced and self._has_stopped()):
            return criteria(input_ids, scores, **options)

        start, self.accepted_length = self.accepted_length, input_ids.shape[1]
        self._cache.after_block()
        inside = _stops_inside(criteria, input_ids, start, scores)
        if self._stream is not None:  # before the last question, as a criterion may read the streamed text
            self._stream.release(_through_first(inside))
        self._stops.append(torch.cat([inside, criteria(input_ids, scores, **options)]))
        if self._stream is not None and self._is_synced and self._has_stopped():
            self._stream.close()
        return self._stops[-1].any(dim=0, keepdim=True)

    def stopped_length(self) -> int | None:
        """Where plain decoding would have ended. None if the loop did not ask."""
        return self._prompt_length + _through_first(torch.cat(self._stops)[:-1]) if self._stops else None

    def _has_stopped(self) -> bool:
        return bool(self._stops and self._stops[-1].any())


def _stops_inside(criteria: Any, input_ids: Tensor, start: int, scores: Any) -> Tensor:
    """For each token of the block but the last, whether it stops."""
    end = input_ids.shape[1]
    stops = input_ids.new_zeros(end - start - 1, dtype=torch.bool)
    if end - start == 1:
        return stops
    token_by_token = type(criteria)()
    for criterion in criteria:
        # The two criteria that nearly every call has are answered for a block at once.
        kind = type(criterion).__name__ if type(criterion).__module__.startswith("transformers.") else None
        if kind == "EosTokenCriteria":
            stops = stops | criterion(input_ids[0, start:-1, None], None)
        elif kind == "MaxLengthCriteria":
            stops = stops | (torch.arange(start + 1, end, device=input_ids.device) >= criterion.max_length)
        else:
            token_by_token.append(criterion)
    if token_by_token:
        answers = [
            token_by_token(input_ids[:, :length], scores and scores[: len(scores) - (end - length)])
            for length in range(start + 1, end)
        ]
        stops = stops | torch.cat(answers)
    return stops


def _through_first(stops_before_last: Tensor) -> int:
    return int((stops_before_last.cumsum(dim=0) == 0).sum()) + 1 if len(stops_before_last) else 1


@cache
def _asks_about_drafts() -> bool:
    """To 5.17, the loop asks twice in each round: about the draft, and then about what it accepted."""
    from transformers.generation import utils

    return "is_done_candidate" in inspect.signature(utils._speculative_sampling).parameters


@cache
def _watched_list() -> type:
    from transformers import StoppingCriteriaList

    class WatchedCriteria(StoppingCriteriaList):  # type: ignore[misc]
        watch: StopWatch | None = None

        def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Any:
            plain = StoppingCriteriaList(self)
            if self.watch is None:
                return plain(input_ids, scores, **options)
            return self.watch.answer(plain, input_ids, scores, **options)

        def __reduce__(self) -> tuple[Any, ...]:
            return StoppingCriteriaList, (list(self),)

    return WatchedCriteria

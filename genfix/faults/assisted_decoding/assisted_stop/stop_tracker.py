"""Calls the stopping criteria of assisted decoding for every accepted token, and not only for the last of a block."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from genfix.faults.assisted_decoding.assisted_stop.output import CacheRewinder
from genfix.support.versions import checks_drafts_for_a_stop


class StopTracker:
    def __init__(
        self,
        prompt_length: int,
        stream: BufferedStreamer | None,
        cache: CacheRewinder,
        *,
        is_synced: bool,
        may_stop_at_the_prompt: bool,
    ) -> None:
        self.accepted_length = self._prompt_length = prompt_length
        self._stream = stream
        self._cache = cache
        self._is_synced = is_synced
        # Stock yields nothing for a prompt that ends in a stop. That stays where going on would only meet an error.
        self._may_stop_at_the_prompt = may_stop_at_the_prompt
        self._check_count = 0
        self._stops: list[Tensor] = []

    def wrap(self, criteria: Any) -> Any:
        """Returns a list of the same criteria, whose calls go through `check`."""
        tracked = _tracked_list_class()(criteria)
        tracked.tracker = self
        return tracked

    def check(self, criteria: Any, input_ids: Tensor, scores: Any, **options: Any) -> Any:
        self._check_count += 1
        # Stock's criteria raise on empty ids. If they did not, the loop would go on with an empty attention mask.
        if input_ids.shape[1] == 0:
            raise ValueError("prompt lookup cannot be used with inputs_embeds alone on this transformers release")
        # The draft is empty, and the prompt's own last token must not count as a stop.
        if input_ids.shape[1] <= self._prompt_length and not self._may_stop_at_the_prompt:
            return input_ids.new_zeros(1, dtype=torch.bool)
        is_draft = checks_drafts_for_a_stop() and self._check_count % 2
        if is_draft or input_ids.shape[1] <= self.accepted_length or (self._is_synced and self._has_stopped()):
            return criteria(input_ids, scores, **options)

        start, self.accepted_length = self.accepted_length, input_ids.shape[1]
        self._cache.after_block()
        inside = _stops_inside(criteria, input_ids, start, scores)
        # This comes before the last call of the criteria, because one of them may read the streamed text.
        if self._stream is not None:
            self._stream.release(_tokens_through_first_stop(inside))
        self._stops.append(torch.cat([inside, criteria(input_ids, scores, **options)]))
        if self._stream is not None and self._is_synced and self._has_stopped():
            self._stream.close()
        return self._stops[-1].any(dim=0, keepdim=True)

    def stopped_length(self) -> int | None:
        """The length at which plain decoding would have ended, or None if the criteria were never called."""
        return self._prompt_length + _tokens_through_first_stop(torch.cat(self._stops)[:-1]) if self._stops else None

    def _has_stopped(self) -> bool:
        return bool(self._stops and self._stops[-1].any())


def _stops_inside(criteria: Any, input_ids: Tensor, start: int, scores: Any) -> Tensor:
    """For each token of the block except the last, whether the criteria stop at it."""
    end = input_ids.shape[1]
    stops = input_ids.new_zeros(end - start - 1, dtype=torch.bool)
    if end - start == 1:
        return stops
    token_by_token = type(criteria)()
    for criterion in criteria:
        # Nearly every call has these two criteria, so they are evaluated for the whole block at once.
        kind = type(criterion).__name__ if type(criterion).__module__.startswith("transformers.") else None
        if kind == "EosTokenCriteria":
            stops = stops | criterion(input_ids[0, start:-1, None], None)
        elif kind == "MaxLengthCriteria":
            stops = stops | (torch.arange(start + 1, end, device=input_ids.device) >= criterion.max_length)
        elif kind != "MaxTimeCriteria":  # Once the time is up, it would stop at any token. They all came at once.
            token_by_token.append(criterion)
    if token_by_token:
        answers = [
            token_by_token(input_ids[:, :length], scores and scores[: len(scores) - (end - length)])
            for length in range(start + 1, end)
        ]
        stops = stops | torch.cat(answers)
    return stops


def _tokens_through_first_stop(stops_before_last: Tensor) -> int:
    return int((stops_before_last.cumsum(dim=0) == 0).sum()) + 1 if len(stops_before_last) else 1


@cache
def _tracked_list_class() -> type:
    from transformers import StoppingCriteriaList

    class TrackedCriteria(StoppingCriteriaList):  # type: ignore[misc]
        tracker: StopTracker | None = None

        def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Any:
            plain = StoppingCriteriaList(self)
            if self.tracker is None:
                return plain(input_ids, scores, **options)
            return self.tracker.check(plain, input_ids, scores, **options)

        def __reduce__(self) -> tuple[Any, ...]:
            return StoppingCriteriaList, (list(self),)

    return TrackedCriteria

"""Calls the stopping criteria of assisted decoding for every accepted token, and not only for the last of a block."""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.block_stops import BlockStops
from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from genfix.faults.assisted_decoding.assisted_stop.criteria import is_stocks_criterion, with_its_own_memory
from genfix.faults.assisted_decoding.assisted_stop.output import CacheRewinder
from genfix.support.versions import checks_drafts_for_a_stop


class StopTracker:
    def __init__(
        self,
        prompt_length: int,
        stream: BufferedStreamer | None,
        cache: CacheRewinder,
        *,
        is_sampled: bool,
        is_synced: bool,
        may_stop_at_the_prompt: bool,
        may_stop_at_a_draft: bool,
    ) -> None:
        self.accepted_length = self._prompt_length = prompt_length
        self._stream = stream
        self._cache = cache
        self._is_sampled, self._is_synced = is_sampled, is_synced
        # Stock yields nothing for a prompt that ends in a stop. That stays where going on would only meet an error.
        self._may_stop_at_the_prompt = may_stop_at_the_prompt
        # So does the stop of a criterion that remembers a rejected draft.
        self._may_stop_at_a_draft = may_stop_at_a_draft
        self._check_count = 0
        self._stops: list[Tensor] = []
        self._last_block: BlockStops | None = None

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
        if checks_drafts_for_a_stop() and self._check_count % 2:
            return self._check_draft(criteria, input_ids, scores, options)
        if input_ids.shape[1] <= self.accepted_length or (self._is_synced and self._has_stopped()):
            return criteria(input_ids, scores, **options)

        start, self.accepted_length = self.accepted_length, input_ids.shape[1]
        self._cache.after_block()
        self._last_block = block = BlockStops(criteria, input_ids, start, scores)
        # This comes before the last call of the criteria, because one of them may read the streamed text.
        if self._stream is not None:
            self._stream.release(_tokens_through_first_stop(block.in_the_text))
        is_over = block.has_a_known_stop
        last = input_ids.new_ones(1, dtype=torch.bool) if is_over else criteria(input_ids, scores, **options)
        self._stops.append(torch.cat([block.as_answered, last.flatten()]))
        if self._stream is not None and self._is_synced and self._has_stopped():
            self._stream.close()
        return self._stops[-1].any(dim=0, keepdim=True)

    def stopped_length(self) -> int | None:
        """The length at which plain decoding would have ended, or None if the criteria were never called."""
        if self._last_block is None:
            return None
        stops = torch.cat([*self._stops[:-1], self._last_block.in_the_text])
        return self._prompt_length + _tokens_through_first_stop(stops)

    def _check_draft(self, criteria: Any, input_ids: Tensor, scores: Any, options: dict[str, Any]) -> Any:
        """A criterion with a memory cannot go back from the end of a draft to its first token.

        The answer only saves the token after the draft, which the patch can cut off. So the user's criteria are left
        out, and see each token once, as in plain decoding. With sampling, that token would take another random draw,
        so copies of them answer.
        """
        if self._may_stop_at_the_prompt or self._may_stop_at_a_draft:
            return criteria(input_ids, scores, **options)
        if not self._is_sampled:
            return type(criteria)(filter(is_stocks_criterion, criteria))(input_ids, scores, **options)
        return type(criteria)(map(with_its_own_memory, criteria))(input_ids, scores, **options)

    def _has_stopped(self) -> bool:
        return bool(self._stops and self._stops[-1].any())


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

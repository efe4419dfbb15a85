"""Calls the stopping criteria of assisted decoding for every accepted token, and not only for the last of a block."""

from functools import cache
from itertools import filterfalse
from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.block_stops import BlockStops
from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from genfix.faults.assisted_decoding.assisted_stop.draft_stops import DraftStops
from genfix.faults.assisted_decoding.assisted_stop.output import CacheRewinder
from genfix.support.versions import checks_drafts_for_a_stop


class StopTracker:
    def __init__(
        self,
        prompt_length: int,
        stream: BufferedStreamer | None,
        cache: CacheRewinder,
        drafts: DraftStops,
        *,
        is_synced: bool,
        may_stop_at_the_prompt: bool,
    ) -> None:
        self.accepted_length = self._prompt_length = prompt_length
        self._stream = stream
        self._cache = cache
        self._drafts, self._is_synced = drafts, is_synced
        # Stock yields nothing for a prompt that ends in a stop. That stays where going on would only meet an error.
        self._may_stop_at_the_prompt = may_stop_at_the_prompt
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
            return self._drafts.ask(
                criteria, input_ids, scores, options, is_empty=input_ids.shape[1] <= self.accepted_length
            )
        if input_ids.shape[1] <= self.accepted_length or (self._is_synced and self._has_stopped()):
            return criteria(input_ids, scores, **options)

        start, self.accepted_length = self.accepted_length, input_ids.shape[1]
        self._cache.after_block()
        follows_a_hidden_draft = self._drafts.hidden_length == self.accepted_length - 1
        self._last_block = block = BlockStops(input_ids, start, scores, follows_a_hidden_draft=follows_a_hidden_draft)
        try:
            is_over = block.ask(list(filterfalse(self._drafts.remembers_a_draft, criteria)))
        except Exception:
            if self._stream is not None:
                self._stream.release()  # Stock streams a block before a criterion can raise for it.
            raise
        # This comes before the last call of the criteria, because one of them may read the streamed text.
        if self._stream is not None:
            self._stream.release(_tokens_through_first_stop(block.in_the_text))
        if is_over:
            # Otherwise the last text that such a criterion passes on would be a draft.
            for criterion in filter(self._drafts.remembers_a_draft, criteria):
                block.ask_about(criterion, start + _tokens_through_first_stop(block.in_the_text))
            last = input_ids.new_ones(1, dtype=torch.bool)
        else:
            last = criteria(input_ids, scores, **options) | self._drafts.has_taken_a_request
        self._stops.append(torch.cat([block.as_answered, last.flatten()]))
        if self._stream is not None and self._is_synced and self._has_stopped():
            self._stream.close()
        return self._stops[-1].any(dim=0, keepdim=True)

    def has_a_block(self) -> bool:
        return self._last_block is not None

    def stopped_length(self) -> int | None:
        """The length at which plain decoding would have ended, or None if the criteria were never called."""
        if self._last_block is None:
            return None
        stops = torch.cat([*self._stops[:-1], self._last_block.in_the_text])
        return self._prompt_length + _tokens_through_first_stop(stops)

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

"""Holds back a criterion that cannot be copied until speculative sampling has accepted the whole draft.

Only then does stock read the answer, to decide whether it draws one more token. So the random draws stay the same, and
the criterion cannot remember a stop in a draft that was rejected.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.block_stops import may_need_more_tokens
from genfix.faults.assisted_decoding.assisted_stop.memory import Memory
from genfix.support.ownership import Stock


class WaitingCriteria:
    """Those of one round."""

    def __init__(self) -> None:
        self.criteria: list[Any] = []
        # Those that the accepted draft has changed cannot be asked about it again, so their first stop is kept.
        self.remembering: set[int] = set()
        self.stop_length: int | None = None

    def sample(self, stock: Stock, call: dict[str, Any]) -> Any:
        """`call` has the arguments of `_speculative_sampling`."""
        ids, count = call["candidate_input_ids"], call["candidate_length"]
        tokens, matches = stock(**{**call, "is_done_candidate": True})
        # Stock returns an accepted draft as a view, which tells without a wait for the device.
        is_accepted = tokens.data_ptr() == ids[:, -count:].data_ptr()
        if not is_accepted or self._stop_within(ids, ids.shape[1] - count) or call["is_done_candidate"]:
            return tokens, matches
        following = torch.multinomial(call["new_logits"].softmax(dim=-1)[:, count], num_samples=1)
        return torch.cat([tokens, following], dim=1), matches + 1

    def _stop_within(self, input_ids: Tensor, start: int) -> bool:
        has_a_stop = False
        for criterion in self.criteria:
            memory = Memory(criterion)
            length = _length_at_the_first_stop(criterion, input_ids[:, : self.stop_length], start)
            has_a_stop |= length is not None
            if memory.has_changed():
                self.remembering.add(id(criterion))
                self.stop_length = length or self.stop_length
        return has_a_stop


def _length_at_the_first_stop(criterion: Any, input_ids: Tensor, start: int) -> int | None:
    """Answers on an accelerator are read once, at the end, as stock reads its own."""
    answers = {}
    for length in range(start + 1, input_ids.shape[1] + 1):
        try:
            answer = torch.as_tensor(criterion(input_ids[:, :length], None)).any()
        except Exception as error:
            if length == input_ids.shape[1] or not may_need_more_tokens(error):
                raise
            continue
        answers[length] = answer.to(input_ids.device)
        if answer.is_cpu and answer:
            break
    stops = torch.stack(list(answers.values())).tolist()
    return next((length for length, stop in zip(answers, stops, strict=True) if stop), None)

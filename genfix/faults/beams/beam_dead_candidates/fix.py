"""When few tokens are allowed, continuations of placeholder beams reach EOS and count as finished.

With `early_stopping=True` they fill the slots and end the search before the best answer is complete.
Upstream has no fix.
"""

from typing import Any

import torch

from genfix.faults.beams import PLACEHOLDER_SCORE
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

_DEAD_BELOW = PLACEHOLDER_SCORE / 2


def update_finished_beams(stock: Stock, self: Any, /, **call: Any) -> Any:
    result = stock(self, **call)
    if call["early_stopping"] is not True:  # Then scores decide, and any live beam beats a dead one.
        return result
    hit(__name__)
    sequences, scores, beam_indices, finished = result
    step = call["cur_len"] - call["decoder_prompt_len"]
    just_ended_dead = (beam_indices[:, :, step] >= 0) & (scores < _DEAD_BELOW / (step + 1) ** call["length_penalty"])
    runs_on = (call["topk_log_probs"] > _DEAD_BELOW) & ~call["next_token_hits_stopping_criteria"]
    # Once no live beam is left, dead hypotheses count again, or the search would idle until max_length.
    finished = torch.where(
        runs_on.any(dim=1, keepdim=True), finished & ~just_ended_dead, finished | (scores > PLACEHOLDER_SCORE)
    )
    return sequences, scores, beam_indices, finished

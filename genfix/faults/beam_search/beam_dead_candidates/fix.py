"""`_update_finished_beams` counts a placeholder beam that reaches EOS as a finished hypothesis.

Beam search starts all beams but one at a score of -1e9. When few tokens are allowed, those placeholders survive. With
`early_stopping=True` they fill the slots, and end the search before the best answer is complete.
"""

from typing import Any

import torch

from genfix.support.beams import DEAD_BELOW, PLACEHOLDER_SCORE
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def update_finished_beams(stock: Stock, self: Any, /, **call: Any) -> Any:
    result = stock(self, **call)
    if call["early_stopping"] is not True:  # Otherwise scores decide, and any real beam beats a placeholder.
        return result
    hit(__name__)
    sequences, scores, beam_indices, finished = result
    step = call["cur_len"] - call["decoder_prompt_len"]
    just_ended_dead = (beam_indices[:, :, step] >= 0) & (scores < DEAD_BELOW / (step + 1) ** call["length_penalty"])
    runs_on = (call["topk_log_probs"] > DEAD_BELOW) & ~call["next_token_hits_stopping_criteria"]
    # Once no real beam is left, placeholders count again. Otherwise the search would run until `max_length`.
    finished = torch.where(
        runs_on.any(dim=1, keepdim=True), finished & ~just_ended_dead, finished | (scores > PLACEHOLDER_SCORE)
    )
    return sequences, scores, beam_indices, finished

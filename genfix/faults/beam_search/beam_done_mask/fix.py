"""`_beam_search_has_unfinished_sequences` decides for the whole batch, and again at each step, whether to go on.

So an input that is done keeps accepting hypotheses while another input runs, and comes out long and repetitive. The
patch makes "done" permanent for each input, as it is in 4.49 and again from 4.54.
"""

from typing import Any

import torch

from genfix.support.beams import PLACEHOLDER_SCORE
from genfix.support.hits import hit
from genfix.support.ownership import Stock

# The flags are an attribute of the `is_sent_finished` tensor, which the search passes from step to step. So they belong
# to that one search, whatever other threads or nested calls do.
_CAN_IMPROVE = "still_open"


def update_finished_beams(stock: Stock, self: Any, /, **call: Any) -> Any:
    stopped = call["next_token_hits_stopping_criteria"]
    if stopped.shape[0] == 1:  # With one input, stock's decision is the same.
        return stock(self, **call)
    hit(__name__)
    could_improve = getattr(call["is_sent_finished"], _CAN_IMPROVE, None)
    if could_improve is not None:
        call["next_token_hits_stopping_criteria"] = stopped & could_improve
    result = sequences, scores, _, finished = stock(self, **call)

    early_stopping, length_penalty = call["early_stopping"], call["length_penalty"]
    longest = sequences.shape[2] if early_stopping == "never" and length_penalty > 0 else call["cur_len"] + 1
    best_running = torch.add(call["topk_log_probs"], stopped, alpha=PLACEHOLDER_SCORE).amax(dim=1, keepdim=True)
    is_full = finished.all(dim=1, keepdim=True)
    to_beat = torch.where(is_full, scores.amin(dim=1, keepdim=True), PLACEHOLDER_SCORE)
    can_improve = best_running / (longest - call["decoder_prompt_len"]) ** length_penalty > to_beat
    if early_stopping is True:
        can_improve = can_improve & ~is_full
    setattr(finished, _CAN_IMPROVE, can_improve if could_improve is None else can_improve & could_improve)
    return result


def has_unfinished_sequences(stock: Stock, /, **call: Any) -> Any:
    can_improve = getattr(call["is_sent_finished"], _CAN_IMPROVE, None)
    return stock(**call) if can_improve is None else stock(**call) & can_improve.any()

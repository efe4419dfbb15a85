"""Beam search judges "no running beam can improve" for the whole batch, and afresh at each step.

An input that is done so keeps taking hypotheses while a batch-mate runs, and comes out long and
repetitive. Done is per input and permanent in 4.49, and again from 4.54.0.
"""

from typing import Any

import torch

from genfix.faults.beams import PLACEHOLDER_SCORE
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

# The flags ride on the `is_sent_finished` tensor that the search hands from step to step. So they
# belong to that one search, whatever other threads or nested calls do.
_STILL_OPEN = "still_open"


def update_finished_beams(stock: Stock, self: Any, /, **call: Any) -> Any:
    stopped = call["next_token_hits_stopping_criteria"]
    if stopped.shape[0] == 1:  # A lone input's search ends when it is done.
        return stock(self, **call)
    hit(__name__)
    was_open = getattr(call["is_sent_finished"], _STILL_OPEN, None)
    if was_open is not None:
        call["next_token_hits_stopping_criteria"] = stopped & was_open
    result = sequences, scores, _, finished = stock(self, **call)

    early_stopping, length_penalty = call["early_stopping"], call["length_penalty"]
    longest = sequences.shape[2] if early_stopping == "never" and length_penalty > 0 else call["cur_len"] + 1
    best_running = torch.add(call["topk_log_probs"], stopped, alpha=PLACEHOLDER_SCORE).amax(dim=1, keepdim=True)
    is_full = finished.all(dim=1, keepdim=True)
    to_beat = torch.where(is_full, scores.amin(dim=1, keepdim=True), PLACEHOLDER_SCORE)
    is_open = best_running / (longest - call["decoder_prompt_len"]) ** length_penalty > to_beat
    if early_stopping is True:
        is_open = is_open & ~is_full
    setattr(finished, _STILL_OPEN, is_open if was_open is None else is_open & was_open)
    return result


def has_unfinished_sequences(stock: Stock, /, **call: Any) -> Any:
    is_open = getattr(call["is_sent_finished"], _STILL_OPEN, None)
    return stock(**call) if is_open is None else stock(**call) & is_open.any()

"""`_beam_sample` starts every beam at a score of 0, where beam search starts all but one as placeholders."""

from typing import Any

import torch
from torch import Tensor

from genfix.support.beams import PLACEHOLDER_SCORE
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def beam_sample(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    if (warpers := call.get("logits_warper")) is not None:
        hit(__name__)
        call["logits_warper"] = type(warpers)([*warpers, _OneBeamAtFirst(call["beam_scorer"].num_beams, input_ids)])
    return stock(self, input_ids, **call)


class _OneBeamAtFirst:
    def __init__(self, beams: int, prompts: Tensor) -> None:
        self._beams, self._prompt_length = beams, prompts.shape[1]

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.shape[1] > self._prompt_length:
            return scores
        is_a_copy = torch.arange(len(scores), device=scores.device) % self._beams != 0
        # Stock draws twice as many candidates as there are beams, and takes banned ones if it runs out of others.
        has_enough = (scores.softmax(dim=1) > 0).sum(dim=1) >= 2 * self._beams
        return scores + (PLACEHOLDER_SCORE * (is_a_copy & has_enough)[:, None]).to(scores.dtype)

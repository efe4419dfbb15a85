"""`BeamSearchScorer` finishes a beam only at EOS. `_beam_search` asks the stopping criteria only whether all beams
stop.

The patch shows the scorer a candidate that completes a stop string as an EOS of its own. The scorer keeps a hypothesis
without its last token, so the patch writes that token back at the end.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.support.beams import PLACEHOLDER_SCORE
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.prompt_faults import has_a_fault_of_its_own

_STOP = -(2**30)  # It is no token, and nobody pads with it.


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    stops = [one for one in call["stopping_criteria"] if type(one).__name__ == "StopStringCriteria"]
    config, scorer = call["generation_config"], call["beam_scorer"]
    if not stops or config.pad_token_id is None or type(scorer).__name__ != "BeamSearchScorer":
        return stock(self, input_ids, **call)
    if config.eos_token_id is None and has_a_fault_of_its_own(self, call, config, len(input_ids)):
        return stock(self, input_ids, **call)  # Without an EOS, stock raises once all its beams stop.
    hit(__name__)
    call["beam_scorer"] = _StoppingScorer(scorer, stops, int(config.pad_token_id))
    return stock(self, input_ids, **call)


class _StoppingScorer:
    def __init__(self, scorer: Any, stops: list[Any], pad_token_id: int) -> None:
        self._scorer, self._stops, self._pad_token_id = scorer, stops, pad_token_id
        # By the length of the beams, the candidates' scores, their last tokens, and which of them end.
        self._steps: dict[int, tuple[Tensor, Tensor, Tensor]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scorer, name)

    def process(self, input_ids: Tensor, scores: Tensor, tokens: Tensor, indices: Tensor, **call: Any) -> Any:
        beams = self._scorer.num_beams
        parents = indices + beams * torch.arange(len(indices), device=indices.device)[:, None]
        candidates = torch.cat([input_ids[parents.flatten()], tokens.reshape(-1, 1)], dim=1)
        eos = torch.as_tensor([] if call["eos_token_id"] is None else call["eos_token_id"]).to(tokens)
        is_eos = torch.isin(tokens, eos)
        ends = torch.stack([stop(candidates, None) for stop in self._stops]).any(dim=0).view_as(tokens) | is_eos
        self._steps[input_ids.shape[1]] = (scores, tokens, ends)
        # The scorer raises if too few candidates go on. So those that stock would keep follow, as placeholders.
        return self._scorer.process(
            input_ids,
            torch.cat([scores, scores + PLACEHOLDER_SCORE], dim=1),
            torch.cat([tokens.masked_fill(ends, _STOP), tokens.masked_fill(is_eos, _STOP)], dim=1),
            indices.repeat(1, 2),
            **{**call, "eos_token_id": [_STOP]},
        )

    def finalize(self, *args: Any, **call: Any) -> Any:
        result = self._scorer.finalize(*args, **{**call, "eos_token_id": [_STOP]})
        sequences, returned = result["sequences"], self._scorer.num_beam_hyps_to_keep
        length_penalty = self._scorer.length_penalty
        for row, length in (sequences == _STOP).nonzero().tolist():
            sequences[row, length] = self._pad_token_id
            if length in self._steps:
                # Of that step's candidates that ended, it is the one with the hypothesis's score.
                scores, tokens, ends = (part[row // returned] for part in self._steps[length])
                total = result["sequence_scores"][row] * (length + 1 - call["decoder_prompt_len"]) ** length_penalty
                sequences[row, length] = tokens[(scores - total).abs().masked_fill(~ends, math.inf).argmin()]
        # The scorer adds a column for EOS even where the search was cut off before it.
        return {**result, "sequences": sequences[:, : max(self._steps) + 1]}

"""`_beam_search` cuts its output at the step at which the search ended, and not where the longest returned row does."""

from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.outputs import sequences_in
from genfix.support.ownership import Stock


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    output = stock(self, input_ids, **call)
    # The caller may have replaced the criterion that the config's EOS makes.
    eos = next(
        (one.eos_token_id for one in call["stopping_criteria"] if type(one).__name__ == "EosTokenCriteria"), None
    )
    if eos is None:
        return output
    ends = torch.isin(sequences_in(output)[:, input_ids.shape[1] :], eos.to(input_ids.device))
    spare = int((ends.cumsum(dim=1) > ends).all(dim=0).sum())  # The columns that come after an EOS in every row.
    if not spare:
        return output
    hit(__name__)
    if isinstance(output, Tensor):
        return output[:, :-spare]
    output.sequences, output.beam_indices = output.sequences[:, :-spare], output.beam_indices[:, :-spare]
    return output

"""Whisper's `_postprocess_outputs` takes row n of each step's outputs for the returned sequence n.

With beams, a step has a row for each beam. From 4.45 stock follows `beam_indices` for `scores` alone. The patch gathers
the other fields by them first. On 4.43 and 4.44, `_stack_split_outputs` also drops the fields of beam search.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import is_before


def postprocess_outputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    outputs = call["seek_outputs"]
    if getattr(outputs, "beam_indices", None) is None:
        return stock(self, **call)
    names = ["logits", "decoder_attentions", "decoder_hidden_states", *["scores"] * is_before("4.45")]
    if not call["return_token_timestamps"]:  # The alignment reads the cross-attention of all beams.
        names.append("cross_attentions")
    if fields := {name: _along(outputs[name], outputs.beam_indices) for name in names if outputs.get(name)}:
        hit(__name__)
        call["seek_outputs"] = type(outputs)(**{**outputs, **fields})
    return stock(self, **call)


def _along(steps: tuple[Any, ...], beam_indices: Tensor) -> tuple[Any, ...]:
    """After a sequence's end, its rows stay those that stock takes."""
    indices = torch.nn.functional.pad(beam_indices.long(), (0, len(steps)), value=-1)
    indices = torch.where(indices < 0, torch.arange(len(indices), device=indices.device)[:, None], indices)

    def rows_of(value: Any, rows: Tensor) -> Any:
        if isinstance(value, tuple):
            return tuple(rows_of(one, rows) for one in value)
        return None if value is None else value[rows.to(value.device)]

    return tuple(rows_of(step, indices[:, number]) for number, step in enumerate(steps))


def stack_split_outputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    output, rows = stock(self, **call), call["seek_outputs"]
    if "sequences_scores" not in rows[0] or "sequences_scores" in output:
        return output
    hit(__name__)
    scores = torch.stack([row["sequences_scores"] for row in rows]).to(call["device"])
    return type(output)(**output, sequences_scores=scores)

"""`SynthIDTextWatermarkLogitsProcessor` keeps a context for each row, which `_beam_search` does not reorder."""

from typing import Any

from torch import Tensor

from genfix.support.beams import BeamParents
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    processors = call["logits_processor"]
    # Subclasses are left alone, because they may reorder their state themselves.
    if marks := [one for one in processors if type(one).__name__ == "SynthIDTextWatermarkLogitsProcessor"]:
        hit(__name__)
        call["logits_processor"] = type(processors)([_Reorder(marks, call["generation_config"].num_beams), *processors])
    return stock(self, input_ids, **call)


class _Reorder:
    """A logits processor that changes no score. It reorders the contexts before the watermark processors run."""

    def __init__(self, marks: list[Any], beams: int) -> None:
        self._marks = marks
        self._parents = BeamParents(beams)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if (rows := self._parents.of(input_ids)) is not None:
            for state in (mark.state for mark in self._marks):
                rows = rows.to(state.context.device)
                state.context, state.context_history = state.context[rows], state.context_history[rows]
        return scores

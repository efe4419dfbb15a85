"""SynthID's processor keeps a context for each row, and beam search does not tell it when the rows move.

The trigger is that processor in a beam search. Upstream has no fix.
"""

from typing import Any

from torch import Tensor

from genfix.faults.beams.parents import Parents
from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    processors = call["logits_processor"]
    # A subclass may follow the beams by itself.
    if marks := [one for one in processors if type(one).__name__ == "SynthIDTextWatermarkLogitsProcessor"]:
        hit(__name__)
        call["logits_processor"] = type(processors)([_Reorder(marks, call["generation_config"].num_beams), *processors])
    return stock(self, input_ids, **call)


class _Reorder:
    """Changes no score."""

    def __init__(self, marks: list[Any], beams: int) -> None:
        self._marks = marks
        self._parents = Parents(beams)

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if (rows := self._parents.of(input_ids)) is not None:
            for state in (mark.state for mark in self._marks):
                rows = rows.to(state.context.device)
                state.context, state.context_history = state.context[rows], state.context_history[rows]
        return scores

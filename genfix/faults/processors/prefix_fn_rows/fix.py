"""`prefix_allowed_tokens_fn` gets the row's number as `batch_id` when an input has several samples.

Upstream mended it in 5.24.0. Before 4.50 the processor also fails on the empty context of `inputs_embeds`.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.processors.built import built_by_stock
from genfix.faults.views import Detour


class ByInput(Detour):
    """The user's function, asked about a row."""

    samples: int
    has_no_context = False

    def __call__(self, row: int, sequence: Tensor) -> Any:
        return self.function(row // self.samples, sequence[:0] if self.has_no_context else sequence)


def build_processors(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for kind, processor in built_by_stock(processors, call.get("logits_processor")):
        if kind == "PrefixConstrainedLogitsProcessor":
            # The processor's own row count stays 1: from 5.18 it also groups rows by it, and samples are independent.
            counts_rows = processor._num_beams == 1 and (config.num_beams or 1) == 1
            samples = (config.num_return_sequences or 1) if counts_rows else 1
            if samples > 1 or call.get("input_ids_seq_length") == 0:
                hit(__name__)
                processor._prefix_allowed_tokens_fn = by_input = ByInput(processor._prefix_allowed_tokens_fn)
                by_input.samples = samples
    return processors


def constrain(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    by_input = self._prefix_allowed_tokens_fn
    if input_ids.shape[-1] or not isinstance(by_input, ByInput):
        return stock(self, input_ids, scores)
    by_input.has_no_context = True  # Stock gets one column, which the user's function does not see.
    try:
        return stock(self, input_ids.new_zeros(input_ids.shape[0], 1), scores)
    finally:
        by_input.has_no_context = False

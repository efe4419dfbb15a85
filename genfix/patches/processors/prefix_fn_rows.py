"""`prefix_allowed_tokens_fn` gets the row's number as `batch_id` when an input has several samples.

Upstream mended it in 5.24.0. Before 4.50 the processor also fails on the empty context of `inputs_embeds`.
"""

from functools import partial
from typing import Any

from torch import Tensor

from genfix.patches.processors.built import built_by_stock
from genfix.patches.views import StandIn, Stock, altered


def build_processors(stock: Stock, self: Any, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    samples = (config.num_return_sequences or 1) if (config.num_beams or 1) == 1 else 1
    for position, kind, processor in built_by_stock(processors, call.get("logits_processor")):
        if kind == "PrefixConstrainedLogitsProcessor":
            # The processor's own row count stays 1: from 5.18 it also groups rows by it, and samples are independent.
            if samples > 1 and processor._num_beams == 1:
                processor._prefix_allowed_tokens_fn = partial(_by_input, processor._prefix_allowed_tokens_fn, samples)
            if call.get("input_ids_seq_length") == 0:
                processors[position] = _AcceptsNoContext(processor)
    return processors


def _by_input(allowed_tokens: Stock, samples: int, row: int, sequence: Tensor) -> Any:
    return allowed_tokens(row // samples, sequence)


class _AcceptsNoContext(StandIn):
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        if input_ids.shape[1]:
            return self._real(input_ids, scores)
        # Stock gets one column, which the user's function does not see.
        allowed_tokens = self._real._prefix_allowed_tokens_fn
        view = altered(self._real, _prefix_allowed_tokens_fn=lambda row, sequence: allowed_tokens(row, sequence[:0]))
        return view(input_ids.new_zeros(input_ids.shape[0], 1), scores)

"""`prefix_allowed_tokens_fn` gets the row's number as `batch_id` when an input has several samples.

Upstream mended it in 5.24.0.
"""

from functools import partial
from typing import Any

from torch import Tensor

from genfix.patches.processors.built import built_by_stock
from genfix.patches.views import Stock


def build_processors(stock: Stock, self: Any, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    samples = config.num_return_sequences or 1
    if samples > 1 and (config.num_beams or 1) == 1:
        for _, kind, processor in built_by_stock(processors, call.get("logits_processor")):
            # The processor's own row count stays 1: from 5.18 it also groups rows by it, and samples are independent.
            if kind == "PrefixConstrainedLogitsProcessor" and processor._num_beams == 1:
                processor._prefix_allowed_tokens_fn = partial(_by_input, processor._prefix_allowed_tokens_fn, samples)
    return processors


def _by_input(allowed_tokens: Stock, samples: int, row: int, sequence: Tensor) -> Any:
    return allowed_tokens(row // samples, sequence)

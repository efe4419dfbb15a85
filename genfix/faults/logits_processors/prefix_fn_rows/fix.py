"""`PrefixConstrainedLogitsProcessor` passes the row's number as `batch_id` when an input has several samples.

Before 4.50 it also raises on the empty `input_ids` of an `inputs_embeds` prompt.
"""

from typing import Any

from torch import Tensor

from genfix.support.default_processors import default_processors
from genfix.support.drafts import loop_has_draft_fault
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.prompt_faults import call_has_a_second_fault
from genfix.support.proxies import PicklableWrapper
from genfix.support.versions import is_before


class AllowedTokensByInput(PicklableWrapper):
    """Calls the user's `prefix_allowed_tokens_fn` with the number of the row's input."""

    inputs: int | None
    samples: int
    has_repeated_rows = True
    has_no_context = False

    def __call__(self, row: int, sequence: Tensor) -> Any:
        batch_id = row // self.samples if self.has_repeated_rows else row
        return self.function(batch_id, sequence[:0] if self.has_no_context else sequence)


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for kind, processor in default_processors(processors, call.get("logits_processor")):
        if kind == "PrefixConstrainedLogitsProcessor":
            # The processor's `_num_beams` must stay 1: from 5.18 it also groups rows by it, and samples are
            # independent.
            counts_rows = processor._num_beams == 1 and (config.num_beams or 1) == 1
            samples = (config.num_return_sequences or 1) if counts_rows else 1
            stock_raises = call.get("input_ids_seq_length") == 0 and is_before("4.50")
            can_correct = (not call_has_a_second_fault(self, call)) if stock_raises else samples > 1
            if can_correct:
                hit(__name__)
                processor._prefix_allowed_tokens_fn = by_input = AllowedTokensByInput(
                    processor._prefix_allowed_tokens_fn
                )
                sources = call.get("encoder_input_ids")
                by_input.inputs, by_input.samples = None if sources is None else len(sources), samples
    return processors


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    """Stock's error on the empty ids stays where the drafts would be wrong. Drafts have one sample for each input."""
    for processor in (call["logits_processor"] or ()) if not input_ids.shape[1] else ():
        by_input = getattr(processor, "_prefix_allowed_tokens_fn", None)
        if isinstance(by_input, AllowedTokensByInput) and loop_has_draft_fault(self, input_ids, call):
            processor._prefix_allowed_tokens_fn = by_input.function
    return stock(self, input_ids, **call)


def constrain(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    by_input = self._prefix_allowed_tokens_fn
    if not isinstance(by_input, AllowedTokensByInput):
        return stock(self, input_ids, scores)
    # DoLa ignores `num_return_sequences`, and so may a custom loop. Each row is an input then.
    by_input.has_repeated_rows = len(input_ids) != by_input.inputs
    if input_ids.shape[-1] or not is_before("4.50"):
        return stock(self, input_ids, scores)
    by_input.has_no_context = True  # Stock gets one column, which the user's function does not see.
    try:
        return stock(self, input_ids.new_zeros(input_ids.shape[0], 1), scores)
    finally:
        by_input.has_no_context = False

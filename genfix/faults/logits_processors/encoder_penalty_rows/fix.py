"""`EncoderRepetitionPenaltyLogitsProcessor` holds one source for each input, but gets k rows for each.

It gives row i source i, where it should give source i // k, and leaves the later rows unpenalised.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.support.default_processors import default_processors, rows_per_input
from genfix.support.hits import hit
from genfix.support.ownership import Stock, runs_only_transformers
from genfix.support.proxies import shallow_replace


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for kind, processor in default_processors(processors, call.get("logits_processor")):
        if kind == "EncoderRepetitionPenaltyLogitsProcessor":
            groups = getattr(config, "num_beam_groups", None) or 1  # The processor gets one group at a time.
            processor._rows_for_each_source = rows_per_input(config) // groups
    return processors


def penalize(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    sources = self.encoder_input_ids
    rows, source_count = scores.shape[0], sources.shape[0]
    if rows == source_count or self.penalty == 1 or sources.numel() == 0:
        return stock(self, input_ids, scores)
    expected = getattr(self, "_rows_for_each_source", None)
    if expected is not None and rows != expected * source_count:
        # The model lays its rows out in another way: RAG has a source for each document, Dia a row for each channel.
        return stock(self, input_ids, scores)
    hit(__name__)
    if rows % source_count:
        raise ValueError(
            f"encoder_repetition_penalty got {rows} rows of scores for {source_count} sources; "
            "the number of rows must be a multiple of the number of sources"
        )
    each = rows // source_count
    if runs_only_transformers(stock, self):
        source_of_each_row = sources.to(scores.device).repeat_interleave(each, dim=0)
        return stock(shallow_replace(self, encoder_input_ids=source_of_each_row), input_ids, scores)
    return torch.stack([stock(self, input_ids[row::each], scores[row::each]) for row in range(each)], 1).flatten(0, 1)

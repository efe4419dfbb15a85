"""`encoder_repetition_penalty` holds one source for each input, but gets a row for each beam or sample.

Stock gives row i source i, where it should get source i // k, and leaves the later rows unpenalised.
Upstream mended it in 5.19.0.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock, is_private
from genfix.faults.processors.built import built_by_stock, rows_for_each_input
from genfix.faults.views import altered


def build_processors(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for kind, processor in built_by_stock(processors, call.get("logits_processor")):
        if kind == "EncoderRepetitionPenaltyLogitsProcessor":
            groups = getattr(config, "num_beam_groups", None) or 1  # They take turns.
            processor._rows_for_each_source = rows_for_each_input(config) // groups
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
    if is_private(stock, self):
        source_of_each_row = sources.to(scores.device).repeat_interleave(each, dim=0)
        return stock(altered(self, encoder_input_ids=source_of_each_row), input_ids, scores)
    return torch.stack([stock(self, input_ids[row::each], scores[row::each]) for row in range(each)], 1).flatten(0, 1)

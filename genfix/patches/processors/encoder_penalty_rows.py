"""`encoder_repetition_penalty` holds one source for each input, but gets a row for each beam or sample.

Stock gives row i source i, where it should get source i // k, and leaves the later rows unpenalised.
Upstream mended it in 5.19.0.
"""

from typing import Any

from torch import Tensor

from genfix.patches.views import Stock, altered


def penalize(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    sources = self.encoder_input_ids
    rows, source_count = scores.shape[0], sources.shape[0]
    if rows == source_count or self.penalty == 1 or sources.numel() == 0:
        return stock(self, input_ids, scores)
    if rows % source_count:
        raise ValueError(
            f"encoder_repetition_penalty got {rows} rows of scores for {source_count} sources; "
            "the number of rows must be a multiple of the number of sources"
        )
    source_of_each_row = sources.repeat_interleave(rows // source_count, dim=0)
    return stock(altered(self, encoder_input_ids=source_of_each_row), input_ids, scores)

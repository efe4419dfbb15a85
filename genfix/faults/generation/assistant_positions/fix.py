"""A drafter hands its assistant the main model's positions, or to 5.2 the mask that they come from (report 46936).

The trigger is that those are shorter than the assistant's ids. Upstream mended it in 5.14.0.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def prepare_draft(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    # With an encoder, the mask is the source's. The drafter for sampling runs, and must keep its draws.
    if type(self).__name__ == "AssistedCandidateGeneratorDifferentTokenizers" and not _has_a_source(self):
        for name in ("position_ids", "attention_mask"):
            given = self.assistant_kwargs.get(name)
            if given is not None and 1 < given.shape[-1] < input_ids.shape[1]:  # A single one is broadcast.
                hit(__name__)
                del self.assistant_kwargs[name]
    return stock(self, input_ids, **call)


def _has_a_source(drafter: Any) -> bool:
    return bool(drafter.assistant_model.config.is_encoder_decoder or "encoder_outputs" in drafter.assistant_kwargs)

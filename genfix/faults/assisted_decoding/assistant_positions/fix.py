"""`AssistedCandidateGenerator._prepare_generation_args` passes the main model's `position_ids` to the assistant.

Up to 5.2 it passes the attention mask that they come from. An assistant with another tokenizer may need more tokens
than these cover. The patch then removes them, and the assistant computes its own.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_generation_args(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    # With an encoder, the mask belongs to the source. The candidate generator for sampling does not fail, and other
    # positions would change its random draws.
    if type(self).__name__ == "AssistedCandidateGeneratorDifferentTokenizers" and not _has_an_encoder(self):
        for name in ("position_ids", "attention_mask"):
            given = self.assistant_kwargs.get(name)
            if given is not None and 1 < given.shape[-1] < input_ids.shape[1]:  # A single position is broadcast.
                hit(__name__)
                del self.assistant_kwargs[name]
    return stock(self, input_ids, **call)


def _has_an_encoder(generator: Any) -> bool:
    return bool(generator.assistant_model.config.is_encoder_decoder or "encoder_outputs" in generator.assistant_kwargs)

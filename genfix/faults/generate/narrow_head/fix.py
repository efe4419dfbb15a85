"""The penalties index the scores with the prompt's ids, and `_beam_search` reshapes them by the config's `vocab_size`.

Both fail where the head has fewer rows. The patch gives them scores with the missing columns.
"""

import math
from contextlib import suppress
from typing import Any

from torch import Tensor
from torch.nn.functional import pad

from genfix.support.default_processors import default_processors
from genfix.support.drafts import loop_has_draft_fault
from genfix.support.hits import hit
from genfix.support.model_state import text_config_of
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.ownership import Stock
from genfix.support.prompt_faults import call_has_a_second_fault
from genfix.support.versions import is_before

_READ_THE_SOURCE = ("EncoderRepetitionPenaltyLogitsProcessor", "EncoderNoRepeatNGramLogitsProcessor")
_READ_THE_TEXT = ("RepetitionPenaltyLogitsProcessor", "NoRepeatNGramLogitsProcessor")
# `_beam_search` knows the size of these models' heads by their names.
_SIZED_BY_STOCK = ("BarkSemanticModel", "ImageGPTForCausalImageModeling", "MoshiDepthDecoder")


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors, prompts = stock(self, **call), call.get("encoder_input_ids")
    if (
        not (processors and isinstance(prompts, Tensor))
        or prompts.is_floating_point()
        or self.config.is_encoder_decoder
    ):
        return processors
    kinds = _READ_THE_SOURCE + _READ_THE_TEXT * is_before("5.18")
    readers = [one for kind, one in default_processors(processors, call.get("logits_processor")) if kind in kinds]
    if not (readers and prompts.numel() and (size := _head_size(self)) and size < _embedding_count(self)):
        return processors
    missing = int(prompts.max()) + 1 - size
    if missing > 0 and not call_has_a_second_fault(self, call):
        hit(__name__)
        for reader in readers:
            place = processors.index(reader)
            processors[place : place + 1] = [_MoreColumns(missing), reader, _MoreColumns(-missing)]
    return processors


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    processors = call["logits_processor"] or []
    if any(isinstance(one, _MoreColumns) for one in processors) and loop_has_draft_fault(self, input_ids, call):
        processors[:] = [one for one in processors if not isinstance(one, _MoreColumns)]
    return stock(self, input_ids, **call)


class _MoreColumns:
    """A negative count takes columns away."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        return pad(scores, (0, self._count))


def beam_search(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    size = getattr(text_config_of(self), "vocab_size", None)
    if not isinstance(size, int) or (_head_size(self) or size) >= size or type(self).__name__ in _SIZED_BY_STOCK:
        return stock(self, input_ids, **call)
    hit(__name__)
    widening = _MaskedUpTo(size)
    call["logits_processor"] = type(call["logits_processor"])([*call["logits_processor"], widening])
    output = stock(self, input_ids, **call)
    if getattr(output, "scores", None):
        output.scores = tuple(step[:, : widening.given_width].contiguous() for step in output.scores)
    return output


class _MaskedUpTo:
    def __init__(self, width: int) -> None:
        self._width = self.given_width = width

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        self.given_width = scores.shape[-1]
        return pad(scores, (0, max(self._width - self.given_width, 0)), value=-math.inf)


def _head_size(model: Any) -> int | None:
    try:
        size = model.get_output_embeddings().out_features
    except (AttributeError, NotImplementedError):
        return None
    return size if isinstance(size, int) else None


def _embedding_count(model: Any) -> float:
    """Infinite where it is unknown, or where the model may embed some ids in a table of their own."""
    with suppress(AttributeError, NotImplementedError):
        if not placeholder_ids(model):
            return int(model.get_input_embeddings().num_embeddings)
    return math.inf

"""`ExponentialDecayLengthPenalty.__call__` adds a multiple of |score| to the score of EOS.

That turns a masked EOS into NaN (up to 5.18), lifts a mask that is the dtype's minimum, and can overflow.
"""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.embeddings import has_embeddings_beside_a_tuple_cache
from genfix.support.default_processors import default_processors
from genfix.support.drafts import assistant_fails_in_round_two, assistant_in, has_draft_fault, loop_has_draft_fault
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from genfix.support.hits import hit
from genfix.support.model_state import takes_one_token_at_a_time
from genfix.support.ownership import Stock, runs_only_transformers
from genfix.support.prompt_faults import call_has_a_second_fault
from genfix.support.versions import is_before

_PENALTY = "ExponentialDecayLengthPenalty"
_NO_SECOND_DRAFT = "an assistant may fail in its second round beside inputs_embeds; pass only the ids, or no assistant"


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    if hasattr(config, "_drafts_for_greedy_decoding"):
        processors[:] = [_for_a_draft(one, call["input_ids_seq_length"]) for one in processors]
    elif config.exponential_decay_length_penalty is not None:
        for kind, processor in default_processors(processors, call.get("logits_processor")):
            if kind == _PENALTY:
                # Sampling raises on the NaN, and that error must stay where it hides a second fault.
                processor._stays_as_stock = config.do_sample and (
                    hasattr(config, "_drafts_beside_a_second_fault") or call_has_a_second_fault(self, call)
                )
    return processors


def get_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> Any:
    generator, config = stock(self, **call), call["generation_config"]
    if config.exponential_decay_length_penalty is None or getattr(generator, "generation_config", config) is config:
        return generator
    # The assistant's own generate() gets this config, and so takes the mark to `get_logits_processor`.
    if not config.do_sample:
        generator.generation_config._drafts_for_greedy_decoding = True
    elif has_draft_fault(self, call["input_ids"], call["model_kwargs"], config, assistant_in(call)):
        generator.generation_config._drafts_beside_a_second_fault = True
    return generator


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    penalties = [one for one in call["logits_processor"] or () if hasattr(one, "_stays_as_stock")]
    if penalties and _drafts_keep_the_fault(self, input_ids, call):
        for penalty in penalties:
            penalty._stays_as_stock = True
    has_embeddings = call.get("inputs_embeds") is not None and assistant_in(call) is not None and is_before("4.49")
    if not has_embeddings or all(penalty._stays_as_stock for penalty in penalties):
        return stock(self, input_ids, **call)
    # Stock's early end may have come before that round.
    with explaining_errors(__name__, lambda: _NO_SECOND_DRAFT, f"{ABOUT_LENGTHS}|with size 0", is_certain=False):
        return stock(self, input_ids, **call)


def _drafts_keep_the_fault(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    if call["generation_config"].do_sample:
        return loop_has_draft_fault(model, input_ids, call)
    # Greedy decoding has no error to keep. But its early end keeps these calls from raising on a later draft.
    if takes_one_token_at_a_time(model) or assistant_fails_in_round_two(input_ids, call):
        return True
    has_only_tuples = not is_before("4.46") and not model._supports_default_dynamic_cache()
    return has_only_tuples and has_embeddings_beside_a_tuple_cache(call)


def _for_a_draft(processor: Any, length: int) -> Any:
    """The call may end before the penalty starts, and is then right on stock. Until then its drafts stay stock's."""
    if type(processor).__name__ == _PENALTY and length <= processor.regulation_start:
        processor = copy.copy(processor)
        processor._stays_as_stock = True
    return processor


def boost_eos(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    length = input_ids.shape[-1]
    if length <= self.regulation_start or self.eos_token_id is None or getattr(self, "_stays_as_stock", False):
        return stock(self, input_ids, scores)

    hit(__name__)
    eos_ids = _eos_columns(self, scores)
    before = scores.index_select(1, eos_ids)
    # Past this length, factor ** steps is more than torch can multiply by.
    limit = _largest_multiple(self.regulation_factor, scores.dtype)
    end = min(length, self.regulation_start + _most_steps(self.regulation_factor, limit))
    if runs_only_transformers(stock, self):
        # Only the EOS columns change. Calling stock as well would double the time of this step.
        boosted = scores + 0  # Like stock's addition, and unlike `clone`, this turns -0.0 into 0.0.
        multiple = min(self.regulation_factor ** (end - self.regulation_start), limit) - 1
        after = before - _negative_size(before) * multiple
    else:
        ids = input_ids if length == end else input_ids[..., : max(int(end), 0)]
        boosted = stock(self, ids, scores).clone()
        is_live = before.abs() < torch.finfo(scores.dtype).max
        after = torch.where(is_live, boosted.index_select(1, eos_ids).nan_to_num(0.0), before)
    return boosted.index_copy_(1, eos_ids, _capped(after, before))


def _eos_columns(processor: Any, scores: Tensor) -> Tensor:
    ids = processor.eos_token_id
    if isinstance(ids, Tensor):  # As in stock, they stay on that device, so that only the first step copies.
        processor.eos_token_id = ids = ids.to(scores.device)
        return ids.flatten().long()
    return torch.tensor([range(scores.shape[1])[i] for i in ids], dtype=torch.long, device=scores.device)


def _negative_size(scores: Tensor) -> Tensor:
    """-|score|, and 0 for a mask or an infinity."""
    if scores.dtype == torch.float16:  # Old torch lacks threshold() and clamp() for it on the CPU.
        return torch.threshold(-scores.abs().float(), torch.finfo(torch.float16).min, 0).half()
    return torch.threshold(-scores.abs(), torch.finfo(scores.dtype).min, 0)


def _capped(after: Tensor, before: Tensor) -> Tensor:
    """The ceiling leaves room for a temperature of 0.1 in fp16, and of 2e-5 otherwise."""
    if before.dtype == torch.float16:  # Old torch rounds a large multiple to inf, so that a score of 0 turns NaN.
        return torch.minimum(torch.where(after.isnan(), before, after), before.masked_fill(before < 6400, 6400))
    return torch.minimum(after, before.clamp_min(torch.finfo(before.dtype).max / 2**16))


def _largest_multiple(factor: float, dtype: torch.dtype) -> float:
    if isinstance(factor, int):  # torch refuses an int of more than 64 bits.
        return 2**62
    return torch.finfo(torch.float64 if dtype == torch.float64 else torch.float32).max / 2


def _most_steps(factor: float, limit: float) -> float:
    return max(int(math.log(limit) / math.log(factor)), 1) if factor > 1 else math.inf

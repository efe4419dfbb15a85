"""Tells, while generate() builds its logits processors, whether it will then misread the prompt.

No patch corrects that, so a patch of a processor must not end an error that keeps the call from getting there.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.prompt import gives_only_new_tokens
from genfix.support.default_processors import rows_per_input
from genfix.support.multimodal_faults import has_multimodal_fault
from genfix.support.versions import is_before, passes_next_sequence_length


def misreads_the_prompt(model: Any, call: dict[str, Any]) -> bool:
    """`call` has the arguments of `_get_logits_processor`."""
    prompts, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    if not isinstance(prompts, Tensor) or model.config.is_encoder_decoder:
        return False
    config = call["generation_config"]
    # Before 5.3, stock takes the ids for the whole prompt, unless `cache_position` says otherwise.
    # A lone id is fed in any case.
    is_told = passes_next_sequence_length(model) or (
        model_kwargs.get("cache_position") is not None and not is_before("4.52")
    )
    if not is_told and prompts.shape[1] > 1 and gives_only_new_tokens(prompts, model_kwargs, config):
        return True
    if not is_before("4.57"):  # The other inputs have been repeated for the beams by now.
        prompts = prompts.repeat_interleave(rows_per_input(config), dim=0)
    return has_multimodal_fault(model, prompts, model_kwargs, config)

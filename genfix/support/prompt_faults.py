"""Tells, while generate() builds its logits processors, whether it will then misread the prompt.

No patch corrects that, so a patch of a processor must not end an error that keeps the call from getting there.
"""

from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, is_dynamic, is_filled_at_each_step
from genfix.support.cache.prompt import gives_only_new_tokens
from genfix.support.default_processors import rows_per_input
from genfix.support.model_state import needs_a_hybrid_cache
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.support.versions import is_before, passes_next_sequence_length


def misreads_the_prompt(model: Any, call: dict[str, Any]) -> bool:
    """`call` has the arguments of `_get_logits_processor`."""
    prompts, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    config = call["generation_config"]
    if model.config.is_encoder_decoder:  # The chunks cut the source's mask to the decoder's length.
        return getattr(config, "prefill_chunk_size", None) is not None
    if not isinstance(prompts, Tensor):
        return False
    if is_filled_at_each_step(cache_in(model_kwargs), config.use_cache):
        return True
    if needs_a_hybrid_cache(model, config.max_length or 0) and is_dynamic(cache_in(model_kwargs)):
        return True
    # Before 5.3, stock takes the ids for the whole prompt, unless `cache_position` says otherwise.
    # A lone id is fed in any case.
    is_told = passes_next_sequence_length(model) or (
        model_kwargs.get("cache_position") is not None and not is_before("4.52")
    )
    is_told = is_told and not getattr(config, "prefill_chunk_size", None)  # The chunks count from the text's start.
    if not is_told and prompts.shape[1] > 1 and gives_only_new_tokens(prompts, model_kwargs, config):
        return True
    if not placeholder_ids(model):
        return False
    if is_before("4.57"):  # Later releases have repeated the other inputs for the beams by now.
        _, model_kwargs = model._expand_inputs_for_generation(
            expand_size=rows_per_input(config), input_ids=prompts, **model_kwargs
        )
    return has_multimodal_fault(model, prompts.repeat_interleave(rows_per_input(config), dim=0), model_kwargs, config)

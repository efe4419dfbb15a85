"""`UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits` assumes one row that only grows.

Its cache for the negative prompt is not reordered with the beams, nor cropped after a rejected draft. The negative
prompt is not repeated for several rows, and a padded one gets wrong positions. Before each step, the patch reorders the
processor's `unconditional_context`, or else resets it so that stock prefills it again.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.faults.logits_processors.guidance_rows.history import (
    give_a_cache,
    is_usable,
    new_history,
    reorder_history,
    start_over,
)
from genfix.faults.logits_processors.guidance_rows.positions import (
    add_positions,
    call_with_positions,
    needs_to_be_given_a_cache,
)
from genfix.support.beams import runs_past_stop_strings
from genfix.support.cache.cache_state import cache_in, cached_length
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.prompt import gives_only_new_tokens
from genfix.support.default_processors import rows_per_input
from genfix.support.drafts import assistant_in, loop_has_draft_fault
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from genfix.support.hits import hit
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    is_prompt_tuned,
    keeps_state_in_modules,
    mishandles_accepted_drafts,
    owner_of_rope_deltas,
    soft_prompt_length,
)
from genfix.support.multimodal.inputs import media_in
from genfix.support.multimodal.second_faults import HAS_RIGHT_POSITIONS
from genfix.support.ownership import Stock, runs_only_transformers
from genfix.support.prompt_faults import call_has_a_second_fault, has_a_fault_of_its_own
from genfix.support.proxies import shallow_replace
from genfix.support.switched_on import is_on
from genfix.support.versions import hooks_take_kwargs, is_before

# Keys in the processor's `unconditional_context`, which belongs to one call.
_HISTORY = "history"
_KEEPS_ERRORS = "has_a_second_fault"  # The patch corrects only what stock does not raise on.
_STANDS_ASIDE = "stands_aside"  # It corrects nothing, as any correction would end an error that must stay.
_CANNOT_CONTINUE = "guidance_scale fails on this model from the second token, and cannot be corrected in this call"
_NO_DRAFTS = "a model with a soft prompt or a prefix cannot take drafts; use no assistant and no prompt lookup"


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for processor in processors:
        if context := _unused_context(processor):
            # An assistant's call gets the main model's processor, and knows less of that call.
            context[_KEEPS_ERRORS] = context.get(_KEEPS_ERRORS) or _has_a_second_fault(self, call, context["input_ids"])
            if context[_KEEPS_ERRORS] and _has_another_calls_deltas(self, call):
                context[_STANDS_ASIDE] = True
            mask = context["attention_mask"]
            history = context.setdefault(_HISTORY, new_history(processor, mask is not None and not mask.all()))
            # A recurrent layer masks padding only in a batch, and a prompt that attends both ways never does.
            if mask is not None and (history["needs_positions"] or attends_to_the_whole_prompt(self)):
                is_used = mask.any(dim=0)
                history["negative_ids"], history["negative_mask"] = context["input_ids"][:, is_used], mask[:, is_used]
            history["beams"] = config.num_beams
            history["takes_turns"] = (getattr(config, "num_beam_groups", None) or 1) > 1
    return processors


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    contexts = [context for processor in call["logits_processor"] or () if (context := _unused_context(processor))]
    for context in contexts:
        if _other_scores_may_raise(self, input_ids, call, context):
            context[_STANDS_ASIDE] = True
        elif loop_has_draft_fault(self, input_ids, call):
            context[_KEEPS_ERRORS] = True
            # Stock may raise as it gives Qwen-VL's negative prompt the positions of the whole prompt. On PaliGemma, and
            # before 5.3 beside a cache, it may raise in a later round, which other scores would never reach.
            is_cached = cached_length(cache_in(call)) > 0 and is_before("5.3")
            may_raise_later = is_cached or attends_to_the_whole_prompt(self)
            context[_STANDS_ASIDE] = may_raise_later or owner_of_rope_deltas(self) is not None
    if not contexts or not soft_prompt_length(self):
        return stock(self, input_ids, **call)
    # Stock's scores may have ended the call before its error.
    with explaining_errors(__name__, lambda: _NO_DRAFTS, ABOUT_LENGTHS):
        return stock(self, input_ids, **call)


def _other_scores_may_raise(model: Any, input_ids: Tensor, call: dict[str, Any], context: dict[str, Any]) -> bool:
    """Whether stock raises on some drafts, or once they are accepted. Which those are depends on the scores."""
    if soft_prompt_length(model):  # PEFT loses the drafts, but a prefix does not from 5.14.
        is_wrong_after_its_cache = context.get(_KEEPS_ERRORS) and cached_length(cache_in(call))
        return bool(is_prompt_tuned(model) or is_wrong_after_its_cache or is_before("5.14"))
    config = call["generation_config"]
    if config.use_cache is False and cached_length(cache_in(call)):
        return not gives_only_new_tokens(input_ids, call, config)
    if not is_before("4.46") or (assistant := assistant_in(call)) is None:
        return False
    misreads_embeddings = call.get("inputs_embeds") is not None and has_a_fault_of_its_own(model, call, config, 1)
    return (misreads_embeddings or mishandles_accepted_drafts(assistant)) and config.max_length > input_ids.shape[1] + 2


def unconditional_logits(stock: Stock, self: Any, input_ids: Tensor) -> Any:
    context = self.unconditional_context
    history = context.get(_HISTORY, context.get("genfix_history"))  # COMPATIBILITY: 0.1.0 used the second key.
    if getattr(getattr(self.model, "config", None), "is_encoder_decoder", False):
        return _with_an_explained_error(stock, self, input_ids)
    if not context["first_pass"] and (history is None or history["previous"] is None):  # Stock took the first steps.
        return stock(self, input_ids)
    # The negative prompt overwrites a state on the modules, with or without the patch.
    if context.get(_STANDS_ASIDE) or keeps_state_in_modules(self.model):
        return stock(self, input_ids)
    # Stock raises on Qwen-VL's offsets, and only `picture-positions` could have ended the second fault by now.
    if context.get(_KEEPS_ERRORS) and owner_of_rope_deltas(self.model) is not None and not HAS_RIGHT_POSITIONS.get():
        return stock(self, input_ids)
    # Beside a second fault, stock's errors stay. Its silent faults do not, as another patch may still mend that call.
    negatives = history and history["negative_ids"]
    if context.get(_KEEPS_ERRORS) and negatives is not None and len(negatives) != len(input_ids):
        return stock(self, input_ids)
    hit(__name__)
    if history is None:
        history = context[_HISTORY] = new_history(self, context["attention_mask"] is not None)

    previous = history["previous"]
    if previous is None or input_ids.shape[1] < history["prompt_length"]:
        history["prompt_length"] = input_ids.shape[1]
    is_next_step = (
        previous is not None
        and input_ids.shape == (previous.shape[0], previous.shape[1] + 1)
        and len(context["attention_mask"]) == len(input_ids)
    )
    has_a_history = not context["use_cache"] or any(is_usable(self.model, context.get(key)) for key in CACHE_KEYS)
    if context.get(_KEEPS_ERRORS) and is_next_step and not has_a_history:
        with explaining_errors(__name__, lambda: _CANNOT_CONTINUE, ABOUT_LENGTHS):
            stock(self, input_ids)  # It raises where stock would. Otherwise the history is started over below.
        context[_KEEPS_ERRORS] = False
    if (
        history["takes_turns"]
        or not has_a_history
        or not (is_next_step and reorder_history(context, self.model, history, input_ids))
    ):
        # At the first step, stock broadcasts the logits of a lone negative prompt. That is right, and cheaper.
        is_broadcast = previous is None and history["negative_ids"] is not None and len(history["negative_ids"]) == 1
        if hasattr(self.model, "config") and attends_to_the_whole_prompt(self.model) and not is_broadcast:
            # One pass would let the negative prompt see what was generated.
            start_over(context, history, input_ids[:, : history["prompt_length"]])
            for end in range(history["prompt_length"], input_ids.shape[1]):
                stock(self, input_ids[:, :end])
        else:
            start_over(context, history, input_ids[:1] if is_broadcast else input_ids)
    history["previous"] = input_ids

    if needs_to_be_given_a_cache(self.model) and runs_only_transformers(stock, self):  # A hook may miss its pass.
        if context["first_pass"] and not torch.is_grad_enabled():  # A cache with gradients could not be copied.
            give_a_cache(context, self.model)
    elif not history["needs_positions"]:
        return stock(self, input_ids)
    if runs_only_transformers(stock, self):
        return stock(shallow_replace(self, model=partial(call_with_positions, self.model)), input_ids)
    if not hooks_take_kwargs(self.model):  # Before torch 2.0, no hook can add them.
        return stock(self, input_ids)
    with self.model.register_forward_pre_hook(partial(add_positions, context), with_kwargs=True):
        return stock(self, input_ids)


def _with_an_explained_error(stock: Stock, processor: Any, input_ids: Tensor) -> Any:
    is_first = processor.unconditional_context["first_pass"]
    try:
        return stock(processor, input_ids)
    except (RuntimeError, ValueError) as error:
        if is_first or isinstance(error, torch.cuda.OutOfMemoryError):
            raise
        hit(__name__)
        raise ValueError(
            f"guidance_scale gives an encoder-decoder the negative prompt as its source, which fails: {error}"
        ) from error


def _has_a_second_fault(model: Any, call: dict[str, Any], negatives: Tensor | None) -> bool:
    prompts, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    if not isinstance(prompts, Tensor):
        return False
    config = call["generation_config"]
    each = rows_per_input(config)
    stock_raises = negatives is not None and len(negatives) != len(prompts) * each
    chunks_lose_media = (
        getattr(config, "prefill_chunk_size", None) and media_in(model_kwargs) and not is_on("picture-chunks")
    )
    if stock_raises and (chunks_lose_media or runs_past_stop_strings(model, config)):
        return True
    return call_has_a_second_fault(model, call)


def _has_another_calls_deltas(model: Any, call: dict[str, Any]) -> bool:
    """Whether Qwen-VL's offsets are those of a smaller batch. Stock then raises on the negative prompt."""
    deltas, prompts = getattr(owner_of_rope_deltas(model), "rope_deltas", None), call.get("encoder_input_ids")
    return isinstance(deltas, Tensor) and isinstance(prompts, Tensor) and len(deltas) < len(prompts)


def _unused_context(processor: Any) -> dict[str, Any] | None:
    """The state of a guidance processor that has taken no step. A subclass may keep its state in another way."""
    context = getattr(processor, "unconditional_context", None)
    return (
        context
        if isinstance(context, dict) and context.get("first_pass") and _is_guidance_processor(processor)
        else None
    )


def _is_guidance_processor(processor: Any) -> bool:
    from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor

    return isinstance(processor, UnbatchedClassifierFreeGuidanceLogitsProcessor)

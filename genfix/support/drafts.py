"""Tells whether a call of assisted decoding has a second fault. See `prompt_faults.py`."""

import sys
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import (
    cache_in,
    has_dropped_tokens,
    is_dynamic,
    is_passed_but_switched_off,
    legacy_cached_length,
)
from genfix.support.cache.embeddings import (
    cannot_embed_drafts,
    has_embeddings_beside_a_tuple_cache,
    loses_the_embeddings,
)
from genfix.support.cache.empty_slots import drafts_misread_a_static_cache
from genfix.support.cache.probe import state_lacks_the_ids
from genfix.support.cache.prompt import gives_only_new_tokens, prompt_length
from genfix.support.cache.whole_prompt import is_taken_for_the_whole_prompt
from genfix.support.default_processors import is_guided
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    cross_attention_layers,
    lets_each_token_see_the_draft,
    needs_a_hybrid_cache,
    soft_prompt_length,
    steps_unlike_its_prefill,
    takes_one_token_at_a_time,
)
from genfix.support.multimodal.second_faults import has_multimodal_fault
from genfix.support.prompt_faults import gets_the_right_mask
from genfix.support.recurrent_models import (
    is_recurrent,
    keeps_rejected_drafts,
    misplaces_a_step_after_the_prompt,
    misplaces_its_first_steps,
)
from genfix.support.switched_on import is_on
from genfix.support.versions import is_before, is_within, passes_next_sequence_length


def assistant_in(call: Mapping[str, Any]) -> Any:
    """The assistant model among the arguments of `_assisted_decoding`, or None."""
    return call.get("assistant_model") or getattr(call.get("candidate_generator"), "assistant_model", None)


def assistant_fails_in_round_two(input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """On these releases, one like Gemma 2 makes a `HybridCache`, and raises as it crops that for a second draft."""
    assistant = assistant_in(call) if is_within("4.50", "4.53") else None
    if assistant is None or not needs_a_hybrid_cache(assistant, sys.maxsize):
        return False
    return bool(call["generation_config"].max_length > input_ids.shape[1] + 2)  # The last token gets no draft.


def loop_has_draft_fault(model: Any, input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """For the arguments of `_assisted_decoding`, whether or not `reused-cache` has seen them yet."""
    config, assistant = call["generation_config"], assistant_in(call)
    return has_draft_fault(model, input_ids, call, config, assistant, crop_is_pending=is_on("reused-cache"))


def has_draft_fault(
    model: Any,
    input_ids: Tensor,
    model_kwargs: Mapping[str, Any],
    config: Any,
    assistant: Any,
    *,
    crop_is_pending: bool = False,
) -> bool:
    """Whether drafts would give a wrong text with this model, cache and prompt, given the patches that are on.

    `crop_is_pending` says that `reused-cache` has yet to take the last token out of a cache of the whole prompt.
    """
    if takes_one_token_at_a_time(model) or lets_each_token_see_the_draft(model):
        return True
    if is_recurrent(model) and not is_on("recurrent-turn") and keeps_rejected_drafts(model, is_plain_call=True):
        return True
    # Where such a model would keep its rejected drafts, `recurrent-turn` decodes without any.
    if steps_unlike_its_prefill(model) and not keeps_rejected_drafts(model, is_plain_call=True):
        return True
    if model.config.is_encoder_decoder:
        return is_guided(config)  # The negative prompt becomes the source, and only a first step is defined.
    cache = cache_in(model_kwargs)
    if gives_only_new_tokens(input_ids, model_kwargs, config):
        return True
    if needs_a_hybrid_cache(model, config.max_length or 0) and not (is_dynamic(cache) and gets_the_right_mask(model)):
        return True
    cached = legacy_cached_length(cache)
    if cached and state_lacks_the_ids(model, input_ids, model_kwargs, cached):
        return True
    if is_before("4.41") and cached:  # The first draft gets the positions of an empty cache.
        return True
    # `reused-cache` lets stock feed the tokens of these again. A decoder like BERT makes the second kind.
    is_switched_off = is_passed_but_switched_off(cache, model_kwargs.get("use_cache"))
    is_left_alone = is_switched_off or hasattr(cache, "self_attention_cache")
    if cached and passes_next_sequence_length(model) and is_left_alone:
        return True
    length, embeds = max(prompt_length(input_ids, model_kwargs), 1), model_kwargs.get("inputs_embeds")
    if cached and misplaces_its_first_steps(model, cached) and length <= cached + 1:
        return True
    if not cached and misplaces_a_step_after_the_prompt(model, input_ids, length, config):
        return True
    # Before 4.57, the candidate generator is made before the crop. If the patch is off, stock then raises anyway.
    may_be_cropped = (crop_is_pending or is_before("4.57")) and not needs_a_hybrid_cache(model, config.max_length or 0)
    if cached > length or (
        cached == length and not (may_be_cropped and _can_be_cropped(model, input_ids, model_kwargs, cached))
    ):
        return True
    if embeds is not None and (input_ids.shape[1] or assistant is not None):
        is_corrected = embeds.shape[1] == input_ids.shape[1] and is_on("embeds-drafts")
        if not is_corrected or has_embeddings_beside_a_tuple_cache(model_kwargs):
            return True
    if drafts_misread_a_static_cache(model, cache) or loses_the_embeddings(model, input_ids, model_kwargs):
        return True
    has_chunks = assistant is not None and getattr(config, "prefill_chunk_size", None)
    if has_chunks and attends_to_the_whole_prompt(model) and is_before("5.0"):
        return True  # The assistant's chunks raise in a second round, which stock's wrong first one may never reach.
    if (attends_to_the_whole_prompt(model) or cross_attention_layers(model)) and not is_on("embeds-drafts"):
        return True
    return bool(soft_prompt_length(model)) or has_multimodal_fault(model, input_ids, model_kwargs, config)


def _can_be_cropped(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], cached: int) -> bool:
    """Whether `reused-cache` takes the last token out of a cache that is as long as the prompt, despite drafts."""
    cache = cache_in(model_kwargs)
    if not is_dynamic(cache) or has_dropped_tokens(cache, cached) or cross_attention_layers(model):
        return False
    if cannot_embed_drafts(model, model_kwargs) and not (input_ids.shape[1] and is_on("reused-cache")):
        return False
    return is_taken_for_the_whole_prompt(model, input_ids, model_kwargs, cached)

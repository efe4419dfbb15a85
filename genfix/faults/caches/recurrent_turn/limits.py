"""Tells which calls the patch cannot correct, so that they end as on stock."""

from typing import Any

from torch import Tensor

from genfix.support.cache import reprefill
from genfix.support.cache.cache_state import (
    cache_in,
    counted_length,
    is_passed_but_switched_off,
)
from genfix.support.cache.probe import begins_with_the_cached_tokens, state_lacks_the_ids
from genfix.support.cache.prompt import (
    follows_a_soft_prompt,
    gives_only_new_tokens,
    has_whole_prompt,
    positions_follow_the_cache,
    prompt_length,
)
from genfix.support.cache.recurrent_state import (
    has_an_uncounted_state,
    tokens_in_a_recurrent_cache,
)
from genfix.support.default_processors import is_guided
from genfix.support.drafts import assistant_in
from genfix.support.model_state import keeps_state_in_modules, soft_prompt_length
from genfix.support.recurrent_models import (
    continues_a_lone_prompt,
    continues_a_short_assisted_pass,
    ignores_cached_state,
    misplaces_a_step_after_the_prompt,
    misplaces_its_first_steps,
    raises_on_a_rejected_draft,
)
from genfix.support.versions import passes_next_sequence_length

_DEFAULT_DRAFT_LENGTH = 20


def plain_decoding_fails_too(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Such a call keeps its drafts, and ends as on stock."""
    config, cached = call["generation_config"], counted_length(cache_in(call))
    if is_overwritten_by_guidance(model, config):
        return True
    if is_passed_but_switched_off(cache_in(call), call.get("use_cache")):
        return True
    if cached and misplaces_its_first_steps(model, cached) and _has_one_new_token(input_ids, call):
        return True
    length = prompt_length(input_ids, call)
    if not cached and misplaces_a_step_after_the_prompt(model, input_ids, length, config):
        return True
    if cached and _peft_skips_new_tokens(model, input_ids, call, cached):
        return True
    if continues_a_short_assisted_pass(model) and _is_a_short_new_turn(model, input_ids, call):
        return True  # Plain decoding would ask for the whole prompt, and stock can be right.
    is_lone, takes_several = length == 1, not ignores_cached_state(model)
    if goes_on_from_the_modules_state(model, input_ids, call):
        return True
    if _is_a_new_turn_taken_as_whole(model, input_ids, call):
        return True
    if not passes_next_sequence_length(model):  # It raises on only the new tokens, unless it is told where they go.
        are_new = gives_only_new_tokens(input_ids, call, config) and takes_several
        return call.get("cache_position") is None and bool((is_lone and cached) or are_new)
    # From 5.3, it counts the new embeddings as if they were the whole prompt, and so finds none in a lone one.
    if call.get("inputs_embeds") is not None and length == 1 < (cached or 0):
        return True
    # It also raises on new tokens that have a mask of their own.
    if not cached or not has_whole_prompt(input_ids, call, config):
        return False
    are_new = positions_follow_the_cache(input_ids, call, cached) and takes_several
    return are_new or raises_on_a_lone_token(model, input_ids, call, cached)


def continues_its_state(model: Any, cache: Any, count: int) -> bool:
    """A cache still records its states after a call with drafts, and so many tokens are then read one by one."""
    recorded = getattr(cache, "get_recurrent_states_to_keep", int)() if continues_a_short_assisted_pass(model) else 0
    return count <= recorded or not ignores_cached_state(model)


def has_one_round_from_the_start(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Whether `max_time` has already passed, and the cache is empty. No pass then has a state to lose."""
    if not continues_a_short_assisted_pass(model):  # Other models would leave a rejected draft in the cache.
        return False
    clocks = (one for one in call.get("stopping_criteria") or () if type(one).__name__ == "MaxTimeCriteria")
    if not any(clock(input_ids, None).all() for clock in clocks):
        return False
    cache = cache_in(call, any_name=True)
    return cache is None or not (tokens_in_a_recurrent_cache(cache, input_ids) or has_an_uncounted_state(cache))


def _is_a_new_turn_taken_as_whole(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Plain decoding takes one more id than is cached for the whole prompt, as the cache may be another adapter's.

    So this is asked only where stock has an error to keep: for an assistant with stop strings, or for a rejected draft.
    """
    raises_on_stop_strings = assistant_in(call) is not None and call["generation_config"].stop_strings
    if not (raises_on_stop_strings or raises_on_a_rejected_draft(model)):
        return False
    cached = tokens_in_a_recurrent_cache(cache_in(call), input_ids)
    if not 1 < cached + 1 == prompt_length(input_ids, call) == reprefill.total_length(input_ids, call):
        return False
    if raises_on_stop_strings:
        return begins_with_the_cached_tokens(model, input_ids, call, cached) is False
    return state_lacks_the_ids(model, input_ids, call, cached)  # Stock may complete this call, so no doubt is allowed.


def _is_a_short_new_turn(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Whether the ids are only the new tokens: several, and no more than a draft can have."""
    config, cached = call["generation_config"], tokens_in_a_recurrent_cache(cache_in(call), input_ids)
    drafting = getattr(assistant_in(call), "generation_config", config)
    longest_draft = config.prompt_lookup_num_tokens or drafting.num_assistant_tokens or _DEFAULT_DRAFT_LENGTH
    if not cached or not 1 < prompt_length(input_ids, call) <= longest_draft:
        return False
    return gives_only_new_tokens(input_ids, call, config) or state_lacks_the_ids(model, input_ids, call, cached)


def _peft_skips_new_tokens(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """Beside a soft prompt, PEFT feeds only the last id. The prompt cannot be read again from only the new ones."""
    if not soft_prompt_length(model) or prompt_length(input_ids, call) == 1:
        return False
    is_masked_too = not has_whole_prompt(input_ids, call, call["generation_config"])
    return is_masked_too or follows_a_soft_prompt(model, input_ids, call, cached)


def raises_on_a_lone_token(model: Any, input_ids: Tensor, call: dict[str, Any], cached: int) -> bool:
    """From 5.3, one pass takes a new token with a mask of its own for the whole prompt, and feeds nothing."""
    is_lone = input_ids.shape[1] == 1 < cached and has_whole_prompt(input_ids, call, call["generation_config"])
    return is_lone and passes_next_sequence_length(model)


def goes_on_from_the_modules_state(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """A pass of one token goes on from the state on the modules, which may be another call's."""
    if not keeps_state_in_modules(model):
        return False
    is_lone = prompt_length(input_ids, call) == 1
    return _has_one_new_token(input_ids, call) or (is_lone and continues_a_lone_prompt(model, len(input_ids)))


def _has_one_new_token(input_ids: Tensor, call: dict[str, Any]) -> bool:
    cached = tokens_in_a_recurrent_cache(cache_in(call), input_ids)
    return cached > 0 and (prompt_length(input_ids, call) == 1 or reprefill.total_length(input_ids, call) == cached + 1)


def is_overwritten_by_guidance(model: Any, config: Any) -> bool:
    """Whether the negative prompt overwrites the state. The text is then wrong anyway, so stock's errors stay."""
    return keeps_state_in_modules(model) and is_guided(config)

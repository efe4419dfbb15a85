"""Tells which tokens of a call are cached and which are new.

Beside a filled cache, a caller may pass the whole prompt or only the new tokens. The second shows in an attention mask
that is longer than the ids, or in `position_ids` that start after the cache.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cached_length, legacy_cached_length
from genfix.support.model_state import soft_prompt_length
from genfix.support.versions import has_drafts, is_before, passes_next_sequence_length

# The inputs that have an entry for each token, and their sequence axis.
_BY_TOKEN = {
    "attention_mask": -1,
    "position_ids": -1,
    "token_type_ids": -1,
    "mm_token_type_ids": -1,
    "inputs_embeds": 1,
}


def prompt_length(input_ids: Any, arguments: Mapping[str, Any]) -> int:
    embeds = arguments.get("inputs_embeds")
    return int((input_ids if embeds is None else embeds).shape[1])


def mask_length(arguments: Mapping[str, Any], config: Any) -> int | None:
    mask = arguments.get("attention_mask")
    return getattr(config, "_mask_length", None) if mask is None else int(mask.shape[-1])  # 5.x drops a mask of ones.


def has_whole_prompt(input_ids: Any, arguments: Mapping[str, Any], config: Any) -> bool:
    """False if the caller gave only the new tokens, with a mask that also covers the cached ones."""
    return mask_length(arguments, config) == prompt_length(input_ids, arguments)


def given_cache_position(arguments: Mapping[str, Any]) -> Any:
    """The caller's, if stock keeps it, as it does from 4.52. Before 5.3, only this tells stock that the ids are new."""
    return None if is_before("4.52") else arguments.get("cache_position")


def overwrites_the_callers_positions(arguments: Mapping[str, Any], length: int) -> bool:
    """Before 4.52, stock takes the ids for the whole prompt even if `cache_position` says that all of them are new."""
    positions = arguments.get("cache_position")
    return positions is not None and len(positions) == length and bool(positions[0] > 0)


def positions_follow_the_cache(input_ids: Tensor, arguments: Mapping[str, Any], cached: int) -> bool:
    """Whether `position_ids` say that the ids are only the new tokens. The last position is never padding."""
    positions, mask = arguments.get("position_ids"), arguments.get("attention_mask")
    if positions is None or positions.dim() != 2:
        return False
    tokens = prompt_length(input_ids, arguments) if mask is None else mask.sum(dim=-1).to(positions.device)
    return bool((positions[:, -1] + 1 - tokens).max() >= cached)


def follows_a_soft_prompt(model: Any, input_ids: Tensor, arguments: Mapping[str, Any], cached: int) -> bool:
    """Whether `position_ids` say that several ids are all new, beside a cache that also holds a soft prompt."""
    if not (soft_prompt := soft_prompt_length(model)) or prompt_length(input_ids, arguments) <= 1:
        return False
    return positions_follow_the_cache(input_ids, arguments, cached - soft_prompt)


def positions_start_at(arguments: Mapping[str, Any], cached: int) -> bool:
    """Whether each row's `position_ids` go on from a full row of the cache, which so has no padding."""
    positions = arguments.get("position_ids")
    return positions is not None and bool((positions[..., 0] >= cached).all())


def gives_only_new_tokens(input_ids: Tensor, arguments: Mapping[str, Any], config: Any) -> bool:
    """Whether a mask or positions say that the ids come after those of a filled cache."""
    if not (cached := legacy_cached_length(cache_in(arguments))):
        return False
    is_masked_too = (mask_length(arguments, config) or 0) > prompt_length(input_ids, arguments)
    return is_masked_too or positions_follow_the_cache(input_ids, arguments, cached)


def stock_takes_all_ids_as_new(model: Any, input_ids: Tensor, arguments: Mapping[str, Any], cached: int) -> bool:
    """From 5.3, stock feeds all the ids in assisted decoding, and also if they are as many as the cached tokens.

    In the second case it counts 0 new tokens, and `input_ids[:, -0:]` is the whole row.
    """
    return passes_next_sequence_length(model) and (
        has_drafts(arguments) or prompt_length(input_ids, arguments) == cached
    )


def has_non_token_inputs(model_kwargs: Mapping[str, Any]) -> bool:
    """Whether there is an input, such as a picture, that `kwargs_for_first_tokens` cannot cut."""
    others = (value for name, value in model_kwargs.items() if name not in _BY_TOKEN)
    return any(
        isinstance(value, Tensor | list) or (isinstance(value, dict) and any(v is not None for v in value.values()))
        for value in others
    )


def kwargs_for_first_tokens(input_ids: Tensor, model_kwargs: Mapping[str, Any], count: int) -> dict[str, Any]:
    given = ((name, model_kwargs.get(name), axis) for name, axis in _BY_TOKEN.items())
    cut = {name: value.narrow(axis, 0, count) for name, value, axis in given if value is not None}
    if "attention_mask" not in cut:  # 5.x drops a mask of ones, and would fall back on the whole prompt's length.
        cut["attention_mask"] = input_ids.new_ones(len(input_ids), count)
    return {**model_kwargs, **cut}


def first_uncached(input_ids: Tensor, arguments: Mapping[str, Any], config: Any) -> int | None:
    """The place of the first id that stock feeds after a filled cache. None if those are not just the uncached ones."""
    cached, length = cached_length(cache_in(arguments)), prompt_length(input_ids, arguments)
    if not cached:
        return None
    total = mask_length(arguments, config) or length
    if total == length:
        return cached if cached < length and not positions_follow_the_cache(input_ids, arguments, cached) else None
    knows_where_they_go = not is_before("5.3") or given_cache_position(arguments) is not None
    return 0 if total == cached + length and knows_where_they_go else None


def one_pass_misreads_the_new_tokens(input_ids: Tensor, arguments: Mapping[str, Any], config: Any) -> bool:
    """Whether stock skips some of them, as it cannot tell where they go or takes embeddings for the whole prompt."""
    if not gives_only_new_tokens(input_ids, arguments, config):
        return False
    length, mask = prompt_length(input_ids, arguments), arguments.get("attention_mask")
    is_as_long = length == cached_length(cache_in(arguments)) and (mask is None or mask.shape[-1] == 2 * length)
    if is_as_long and not is_before("5.3"):  # It counts 0 new tokens, and `[-0:]` takes them all.
        return False
    has_several_embeddings = arguments.get("inputs_embeds") is not None and length > 1
    return has_several_embeddings or first_uncached(input_ids, arguments, config) is None

"""Tells whether a call would be silently wrong about its pictures, videos or sounds, with the patches that are on.

That is a second fault. See `prompt_faults.py`.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cached_length, holds_only_attention, is_dynamic, is_static
from genfix.support.cache.probe import positions_match_cached_keys
from genfix.support.cache.prompt import gives_only_new_tokens, has_whole_prompt
from genfix.support.default_processors import rows_per_input
from genfix.support.model_state import attends_to_the_whole_prompt, drops_media_after_a_cache, owner_of_rope_deltas
from genfix.support.multimodal.encoded import feature_counts
from genfix.support.multimodal.inputs import (
    block_types_in,
    encoded_media_by_modality,
    is_placeholder,
    lacks_media_inputs,
    media_in,
    placeholder_ids,
)
from genfix.support.multimodal.rows import regrouped
from genfix.support.multimodal.turns import must_read_again, refuses_the_sounds, turn_of
from genfix.support.switched_on import is_on
from genfix.support.versions import is_before, misplaces_a_picture_after_the_cache

# `picture-positions` sets it once it has given the call the positions of its own conversation.
HAS_RIGHT_POSITIONS: ContextVar[bool] = ContextVar("genfix_right_positions", default=False)
# `reused-cache` sets it to a cache that held the whole prompt, and has given its last token back.
CROPPED_CACHE: ContextVar[Any] = ContextVar("genfix_cropped_cache", default=None)


def was_cropped(cache: Any) -> bool:
    """Whether `reused-cache` has taken the prompt's last token out of this cache for the current call."""
    return cache is not None and CROPPED_CACHE.get() is cache


def has_multimodal_fault(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    """`input_ids` and `model_kwargs` are as generate() has repeated them for the beams."""
    if not placeholder_ids(model) or input_ids.dim() != 2:
        return False
    if _gives_pictures_the_positions_of_text(model, input_ids, cache_in(model_kwargs)):
        return True
    if not (cached := cached_length(cache_in(model_kwargs))):
        return mixes_up_the_rows(model, input_ids, model_kwargs, config, 0)
    is_whole = has_whole_prompt(input_ids, model_kwargs, config)
    return has_multimodal_fault_after_cache(model, input_ids, model_kwargs, config, cached if is_whole else 0)


def _gives_pictures_the_positions_of_text(model: Any, input_ids: Tensor, cache: Any) -> bool:
    """Before 4.52, Qwen-VL computes no positions beside the mask that is made for a static cache."""
    has_the_fault = is_static(cache) and is_before("4.52")
    return has_the_fault and owner_of_rope_deltas(model) is not None and bool(is_placeholder(model, input_ids).any())


def has_multimodal_fault_after_cache(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """`first_new` is the place in `input_ids` of the first token that is not cached."""
    if misreads_the_turn(model, input_ids, model_kwargs, config, first_new):
        return True
    has_new_media = _has_new_media(model, input_ids, model_kwargs, first_new)
    return has_new_media and mixes_up_the_rows(model, input_ids, model_kwargs, config, first_new)


def misreads_the_turn(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """Whether the tokens after the cache would be wrong even with one beam."""
    has_new_media = _has_new_media(model, input_ids, model_kwargs, first_new)
    if attends_to_the_whole_prompt(model):  # The cached tokens have not seen the new ones.
        if 0 < first_new == input_ids.shape[1] or CROPPED_CACHE.get() is cache_in(model_kwargs):  # None is new.
            return False
        can_be_read_again = is_on("picture-after-cache") and holds_only_attention(cache_in(model_kwargs))
        return not (has_new_media and can_be_read_again)
    if has_new_media:
        return not _sees_new_media(model, input_ids, model_kwargs, config, first_new)
    return not has_valid_rope_deltas(model, input_ids, model_kwargs, first_new)


def _has_new_media(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], first_new: int) -> bool:
    return bool(media_in(model_kwargs) and is_placeholder(model, input_ids[:, first_new:]).any())


def has_valid_rope_deltas(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], cached: int) -> bool:
    """`cached` counts the cached tokens among the ids. With none there, the model's offset cannot be checked."""
    if owner_of_rope_deltas(model) is None or HAS_RIGHT_POSITIONS.get():
        return True
    mask = model_kwargs.get("attention_mask")
    if model_kwargs.get("position_ids") is None and mask is not None and not mask[:, cached:].all():
        return False  # The model would count the padding between the turns.
    return cached > 0 and positions_match_cached_keys(model, input_ids, model_kwargs, cached)


def lacks_the_offset_of_the_cache(model: Any, input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """Whether a picture among only the new tokens gets the positions of text, as nothing has told its own."""
    return (
        owner_of_rope_deltas(model) is not None
        and not HAS_RIGHT_POSITIONS.get()
        and (call.get("position_ids") is None if is_before("5.0") else not _has_3d_positions(call))
        and gives_only_new_tokens(input_ids, call, call["generation_config"])
    )


def may_have_another_calls_offset(model: Any, input_ids: Tensor, call: Mapping[str, Any]) -> bool:
    """Whether the positions rest on the model's `rope_deltas`, whose call `picture-positions` could not tell."""
    if owner_of_rope_deltas(model) is None or HAS_RIGHT_POSITIONS.get() or not is_on("picture-positions"):
        return False
    return lacks_media_inputs(model, input_ids, call) and not _has_3d_positions(call)


def _sees_new_media(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """Whether the model reads the media after a filled cache correctly.

    4.x passes them only beside an empty cache. Up to 5.22, they also get the wrong positions or attention mask.
    """
    turn = turn_of(model, input_ids, model_kwargs, config)
    are_passed_again = turn is not None and is_on("picture-after-cache")
    are_dropped = drops_media_after_a_cache(model) and (
        turn is None or not are_passed_again or refuses_the_sounds(model, input_ids, model_kwargs, turn)
    )
    if are_dropped or model_kwargs.get("cross_attention_mask") is not None:
        return False
    if owner_of_rope_deltas(model) is not None:
        return HAS_RIGHT_POSITIONS.get() or (
            not misplaces_a_picture_after_the_cache() and first_new > 0 and _has_3d_positions(model_kwargs)
        )
    if is_before("5.0"):
        return True
    if not misplaces_a_picture_after_the_cache():  # Gemma 3 reads the token types by their place in the whole text.
        cache = cache_in(model_kwargs)
        is_static = getattr(cache, "is_compileable", False)  # For such a cache, they are cut to the new tokens first.
        are_in_place = (first_new > 0 and not is_static) or (are_passed_again and is_dynamic(cache))
        return are_in_place or block_types_in(model, model_kwargs) is None
    # Idefics 3 takes the earlier pictures for the new ones, where other models raise.
    has_earlier = is_placeholder(model, input_ids[:, :first_new]).any()
    old_ones_are_removed = turn is not None and is_on("picture-history")
    reuses_old_pictures = (
        model_kwargs.get("pixel_attention_mask") is not None and has_earlier and not old_ones_are_removed
    )
    has_block_types = block_types_in(model, model_kwargs) is not None
    stays_unread = must_read_again(model, model_kwargs) and not holds_only_attention(cache_in(model_kwargs))
    return not reuses_old_pictures and ((are_passed_again and not stays_unread) or not has_block_types)


def _has_3d_positions(model_kwargs: Mapping[str, Any]) -> bool:
    """Some models still give a picture after the cache only the positions of text, on one axis."""
    positions = model_kwargs.get("position_ids")
    return positions is not None and positions.dim() == 3 and len(positions) > 1


def mixes_up_the_rows(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """For beams and samples, stock repeats each image or sound, where it should repeat each row's group of them."""
    if rows_per_input(config) == 1:
        return False
    # `{}` means that the rows are right, and None that nothing can put them right. Otherwise `picture-rows` can.
    changes = regrouped(model, input_ids, model_kwargs, config)
    if is_on("picture-rows"):
        return changes is None
    is_in_each_row = is_placeholder(model, input_ids[:, first_new:]).any(dim=1).all()
    # 5.18 has encoded the pictures by now, and repeats them rightly only if each row has exactly one.
    outputs = encoded_media_by_modality(model_kwargs).values() if is_before("5.19") else ()
    return changes != {} or any(not is_in_each_row or len(feature_counts(one)) != len(input_ids) for one in outputs)

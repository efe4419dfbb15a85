"""Tells whether stock goes silently wrong on a call's pictures or sounds.

No patch corrects these faults, so none may end an error that stands before one of them.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.faults.caches.filling import cache_in, has_whole_prompt
from genfix.faults.caches.media import is_placeholder, media_in, placeholder_ids
from genfix.faults.caches.probe import has_the_caches_positions
from genfix.faults.installed import is_before
from genfix.faults.model_state import owner_of_rope_deltas


def goes_wrong_on_its_media(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    """`input_ids` has as many rows as the tensors in `model_kwargs`."""
    if not placeholder_ids(model) or input_ids.dim() != 2:
        return False
    cache = cache_in(model_kwargs)
    if not (cached := int(cache.get_seq_length() or 0) if hasattr(cache, "get_seq_length") else 0):
        return _mixes_up_the_rows(model, input_ids, model_kwargs, config, 0)
    is_whole = has_whole_prompt(input_ids, model_kwargs, config)
    return goes_wrong_after_the_cache(model, input_ids, model_kwargs, config, cached if is_whole else 0)


def goes_wrong_after_the_cache(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """`first_new` is the place in `input_ids` of the first token that is not cached."""
    if media_in(model_kwargs) and is_placeholder(model, input_ids[:, first_new:]).any():
        is_seen = _sees_new_media(model, input_ids, model_kwargs, first_new)
        return not is_seen or _mixes_up_the_rows(model, input_ids, model_kwargs, config, first_new)
    return not keeps_its_positions(model, input_ids, model_kwargs, first_new)


def keeps_its_positions(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], cached: int) -> bool:
    if owner_of_rope_deltas(model) is None:
        return True
    mask = model_kwargs.get("attention_mask")
    if model_kwargs.get("position_ids") is None and mask is not None and not mask[:, cached:].all():
        return False  # The model would count the padding between the turns.
    return cached > 0 and has_the_caches_positions(model, input_ids, model_kwargs, cached)


def _sees_new_media(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], first_new: int) -> bool:
    """4.x passes pictures only to an empty cache. Until 5.21 that also holds for their positions and their masks."""
    if is_before("5.0") or model_kwargs.get("cross_attention_mask") is not None:
        return False
    if owner_of_rope_deltas(model) is not None:
        return not is_before("5.21") and first_new > 0
    # Idefics 3 takes the earlier pictures for the new ones, where other models raise.
    has_earlier = is_placeholder(model, input_ids[:, :first_new]).any()
    may_take_those = model_kwargs.get("pixel_attention_mask") is not None and has_earlier
    return not (is_before("5.21") and (may_take_those or model_kwargs.get("token_type_ids") is not None))


def _mixes_up_the_rows(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """For beams and samples, stock repeats each picture or sound, and not each row's group of them."""
    if max(config.num_beams or 1, config.num_return_sequences or 1) == 1:
        return False
    if owner_of_rope_deltas(model) is not None:  # Qwen-VL repeats them by their grids.
        return False
    is_in_each_row = is_placeholder(model, input_ids[:, first_new:]).any(dim=1).all()
    return not all(
        not isinstance(value, Tensor)
        or (len(value) == len(input_ids) and (is_in_each_row or value.dim() > 4))
        or (name.startswith("pixel_values") and not is_before("5.13"))
        for name, value in media_in(model_kwargs).items()
    )

"""Tells whether stock is silently wrong about a call's images, videos or audio.

No patch corrects these faults, so no patch may remove an error that keeps a call from reaching one.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.probe import positions_match_cached_keys
from genfix.support.cache.prompt import has_whole_prompt
from genfix.support.model_state import owner_of_rope_deltas
from genfix.support.multimodal_inputs import is_placeholder, media_in, placeholder_ids
from genfix.support.versions import is_before


def has_multimodal_fault(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any) -> bool:
    """`input_ids` has as many rows as the tensors in `model_kwargs`."""
    if not placeholder_ids(model) or input_ids.dim() != 2:
        return False
    cache = cache_in(model_kwargs)
    if not (cached := int(cache.get_seq_length() or 0) if hasattr(cache, "get_seq_length") else 0):
        return mixes_up_the_rows(model, input_ids, model_kwargs, config, 0)
    is_whole = has_whole_prompt(input_ids, model_kwargs, config)
    return has_multimodal_fault_after_cache(model, input_ids, model_kwargs, config, cached if is_whole else 0)


def has_multimodal_fault_after_cache(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """`first_new` is the place in `input_ids` of the first token that is not cached."""
    if media_in(model_kwargs) and is_placeholder(model, input_ids[:, first_new:]).any():
        is_seen = _sees_new_media(model, input_ids, model_kwargs, first_new)
        return not is_seen or mixes_up_the_rows(model, input_ids, model_kwargs, config, first_new)
    return not has_valid_rope_deltas(model, input_ids, model_kwargs, first_new)


def has_valid_rope_deltas(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], cached: int) -> bool:
    if owner_of_rope_deltas(model) is None:
        return True
    mask = model_kwargs.get("attention_mask")
    if model_kwargs.get("position_ids") is None and mask is not None and not mask[:, cached:].all():
        return False  # The model would count the padding between the turns.
    return cached > 0 and positions_match_cached_keys(model, input_ids, model_kwargs, cached)


def _sees_new_media(model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], first_new: int) -> bool:
    """Whether the model gets the media after a filled cache.

    4.x passes them only beside an empty cache. Up to 5.20, so it does with their positions and attention masks.
    """
    if is_before("5.0") or model_kwargs.get("cross_attention_mask") is not None:
        return False
    if owner_of_rope_deltas(model) is not None:
        return not is_before("5.21") and first_new > 0
    # Idefics 3 takes the earlier pictures for the new ones, where other models raise.
    has_earlier = is_placeholder(model, input_ids[:, :first_new]).any()
    may_take_those = model_kwargs.get("pixel_attention_mask") is not None and has_earlier
    return not (is_before("5.21") and (may_take_those or model_kwargs.get("token_type_ids") is not None))


def mixes_up_the_rows(
    model: Any, input_ids: Tensor, model_kwargs: Mapping[str, Any], config: Any, first_new: int
) -> bool:
    """For beams and samples, stock repeats each image or sound, where it should repeat each row's group of them."""
    if max(config.num_beams or 1, config.num_return_sequences or 1) == 1:
        return False
    is_in_each_row = is_placeholder(model, input_ids[:, first_new:]).any(dim=1).all()
    for output in (model_kwargs.get("mm_encoder_outputs") or {}).values() if is_before("5.19") else ():
        if output is not None and not (is_in_each_row and len(output.pooler_output) == len(input_ids)):
            return True
    # Qwen-VL's pixels are a flat list of patches, which only its own method splits.
    if owner_of_rope_deltas(model) is not None:
        is_inherited = model._expand_inputs_for_generation.__qualname__.startswith("GenerationMixin.")
        return is_inherited and any(name.startswith("pixel_values") for name in media_in(model_kwargs))
    return not all(
        not isinstance(value, Tensor)
        or (len(value) == len(input_ids) and (is_in_each_row or value.dim() > 4))
        or (name.startswith("pixel_values") and bool(model_kwargs.get("mm_encoder_outputs")))
        for name, value in media_in(model_kwargs).items()
    )

"""For a cache that cannot take several tokens at once: the call reads its whole prompt in one pass instead."""

import copy
from typing import Any

from torch import Tensor

from genfix.faults.caches.filling import has_other_inputs, prompt_length

_PLACEHOLDERS = ("image_token_id", "image_token_index", "video_token_id", "audio_token_id")


def drop_chunks(call: dict[str, Any]) -> bool:
    """Whether the call had any."""
    if getattr(call["generation_config"], "prefill_chunk_size", None) is None:
        return False
    call["generation_config"] = copy.copy(call["generation_config"])
    call["generation_config"].prefill_chunk_size = None
    return True


def whole_length(input_ids: Tensor, call: dict[str, Any]) -> int:
    """With the cached tokens, also where the caller gave only the new ones."""
    mask, length = call.get("attention_mask"), prompt_length(input_ids, call)
    masked = getattr(call["generation_config"], "_mask_length", None) if mask is None else mask.shape[-1]
    positions = call.get("cache_position")
    return max(length, masked or 0, 0 if positions is None or not len(positions) else int(positions[-1]) + 1)


def lacks_its_media(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Whether the prompt marks the place of a picture or a sound that only the cache has seen."""
    marks = {getattr(model.config, name, None) for name in _PLACEHOLDERS} - {None}
    return any(mark in input_ids for mark in marks) and not has_other_inputs(model_inputs(call))


def model_inputs(call: dict[str, Any]) -> dict[str, Any]:
    own = ("logits_processor", "logits_warper", "stopping_criteria", "generation_config", "synced_gpus", "streamer")
    return {name: value for name, value in call.items() if name not in (*own, "beam_scorer", "cache_position")}


def require_the_whole_prompt(model: Any, input_ids: Tensor, call: dict[str, Any], cause: str) -> None:
    if whole_length(input_ids, call) > prompt_length(input_ids, call):
        raise ValueError(f"{cause}; pass the whole prompt, with the cached tokens, so that it can be read again")
    if lacks_its_media(model, input_ids, call):
        raise ValueError(f"{cause}; pass the prompt's pictures or sounds again, so that it can be read again")
    call.pop("cache_position", None)

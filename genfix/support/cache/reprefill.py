"""Prepares a call to prefill its whole prompt again, for a cache that cannot take several new tokens at once."""

import copy
from typing import Any

from torch import Tensor

from genfix.support.cache.prompt import mask_length, prompt_length
from genfix.support.model_state import owner_of_rope_deltas
from genfix.support.multimodal_faults import mixes_up_the_rows
from genfix.support.multimodal_inputs import is_placeholder, lacks_media_inputs, media_in

ASK_FOR_THE_WHOLE_PROMPT = "pass the whole prompt, with the cached tokens, so that it can be read again"


def disable_chunked_prefill(call: dict[str, Any]) -> bool:
    """Turns `prefill_chunk_size` off on a copy of the call's config, and returns whether it was on."""
    if getattr(call["generation_config"], "prefill_chunk_size", None) is None:
        return False
    call["generation_config"] = copy.copy(call["generation_config"])
    call["generation_config"].prefill_chunk_size = None
    return True


def total_length(input_ids: Tensor, call: dict[str, Any]) -> int:
    """The length of the text with the cached tokens, even if the caller passed only the new ones."""
    length, masked = prompt_length(input_ids, call), mask_length(call, call["generation_config"])
    positions = call.get("cache_position")
    return max(length, masked or 0, 0 if positions is None or not len(positions) else int(positions[-1]) + 1)


def model_kwargs_in(call: dict[str, Any]) -> dict[str, Any]:
    loop_arguments = (
        "logits_processor",
        "logits_warper",
        "stopping_criteria",
        "generation_config",
        "synced_gpus",
        "streamer",
    )
    return {
        name: value for name, value in call.items() if name not in (*loop_arguments, "beam_scorer", "cache_position")
    }


def prepare_or_raise(model: Any, input_ids: Tensor, call: dict[str, Any], cause: str) -> None:
    """Raises a `ValueError` with `cause` if the call lacks a part of the prompt. Otherwise it resets its positions."""
    if total_length(input_ids, call) > prompt_length(input_ids, call):
        raise ValueError(f"{cause}; {ASK_FOR_THE_WHOLE_PROMPT}")
    if lacks_media_inputs(model, input_ids, call):
        raise ValueError(f"{cause}; pass the prompt's pictures or sounds again, so that it can be read again")
    if media_in(call) and mixes_up_the_rows(model, input_ids, call, call["generation_config"], first_new=0):
        raise ValueError(f"{cause}, and beams or samples would mix up its pictures or sounds; use one of each")
    call.pop("cache_position", None)
    if owner_of_rope_deltas(model) is not None and call.get("position_ids") is not None:
        _restart_positions(model, input_ids, call, cause)


def _restart_positions(model: Any, input_ids: Tensor, call: dict[str, Any], cause: str) -> None:
    """Computes Qwen-VL's 3D positions again. Beside a filled cache, generate() has only offset text positions."""
    # generate() makes them in the shape [1, batch, length]. Any others are the caller's.
    if call["position_ids"].dim() != 3 or len(call["position_ids"]) != 1:
        return
    layout = {name: call.get(name) for name in ("mm_token_type_ids", "image_grid_thw", "video_grid_thw")}
    has_a_grid = layout["image_grid_thw"] is not None or layout["video_grid_thw"] is not None
    if not has_a_grid and is_placeholder(model, input_ids).any():
        raise ValueError(f"{cause}, and the positions of its pictures cannot be computed again; pass no cache")
    tokens = input_ids if input_ids.shape[1] else call["inputs_embeds"]
    mask = input_ids.new_ones(tokens.shape[:2]) if call.get("attention_mask") is None else call["attention_mask"]
    call["position_ids"] = model._prepare_position_ids_for_generation(tokens, {**layout, "attention_mask": mask})

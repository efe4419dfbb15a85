"""Prepares a call to prefill its whole prompt again, for a cache that cannot take several new tokens at once."""

import copy
from typing import Any

from torch import Tensor

from genfix.support.cache.cache_state import cache_in, cache_key_in, empty_dynamic_cache, stock_class_of
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.cache.prompt import mask_length, prompt_length
from genfix.support.model_state import keeps_state_in_modules, owner_of_rope_deltas
from genfix.support.multimodal.inputs import is_placeholder, lacks_media_inputs, media_in
from genfix.support.multimodal.second_faults import mixes_up_the_rows
from genfix.support.ownership import Stock
from genfix.support.targets import CACHES
from genfix.support.versions import has_drafts, is_before

ASK_FOR_THE_WHOLE_PROMPT = "pass the whole prompt, with the cached tokens, so that it can be read again"
_ASK_FOR_THE_MEDIA = "pass the prompt's pictures or sounds again, so that it can be read again"
_OUTPUTS = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")


def has_chunked_prefill(call: dict[str, Any]) -> bool:
    return getattr(call["generation_config"], "prefill_chunk_size", None) is not None


def disable_chunked_prefill(call: dict[str, Any]) -> bool:
    """Turns `prefill_chunk_size` off on a copy of the call's config, and returns whether it was on."""
    if not has_chunked_prefill(call):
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
    """Resets the call's positions, or raises a `ValueError` with `cause` if the prompt cannot be read again rightly."""
    if total_length(input_ids, call) > prompt_length(input_ids, call):
        raise ValueError(f"{cause}; {ASK_FOR_THE_WHOLE_PROMPT}")
    if lacks_media_inputs(model, input_ids, call):
        raise ValueError(f"{cause}; {_ASK_FOR_THE_MEDIA}")
    if media_in(call) and mixes_up_the_rows(model, input_ids, call, call["generation_config"], first_new=0):
        raise ValueError(f"{cause}, and beams or samples would mix up its pictures or sounds; use one of each")
    call.pop("cache_position", None)
    if owner_of_rope_deltas(model) is not None and call.get("position_ids") is not None:
        _restart_positions(model, input_ids, call, cause)


def decode_from_the_start(stock: Stock, model: Any, input_ids: Tensor, call: dict[str, Any]) -> Any:
    """Runs the loop from an empty cache, and leaves the result in the caller's cache object."""
    from transformers import DynamicCache, StaticCache

    call = {name: value for name, value in call.items() if name != "cache_position"}
    if media_in(call):  # Chunks would lose them.
        disable_chunked_prefill(call)
    key = cache_key_in(call)
    cache, config = call[key], call["generation_config"]
    if type(cache) is DynamicCache:
        held, empty = dict(vars(cache)), vars(empty_dynamic_cache(model))
        vars(cache).update({"layers": empty["layers"]} if "layers" in empty else empty)
        try:
            return stock(model, input_ids, **call)
        except Exception:  # An error, as for images that do not match their placeholders, must not empty the cache.
            vars(cache).update(held)
            raise
    if type(cache).__module__ == CACHES and type(cache).__name__ in ("StaticCache", "HybridCache"):
        cache.reset()  # This writes in place, so an error cannot put the old contents back.
        return stock(model, input_ids, **call)

    # Only the model can create a cache of its own class. Its contents are then copied into the caller's.
    del call[key]
    # From 5.18, the loop of drafts needs a cache. RecurrentGemma returns none, and would start anew at each step.
    if (has_drafts(call) or keeps_state_in_modules(model)) and stock_class_of(cache) in (DynamicCache, StaticCache):
        call[key] = empty_dynamic_cache(model)
    if not config.return_dict_in_generate:
        call["generation_config"] = copy.copy(config)
        vars(call["generation_config"]).update(dict.fromkeys(_OUTPUTS, False), return_dict_in_generate=True)
    output = stock(model, input_ids, **call)
    if type(filled := cache_in(output)) is type(cache):
        vars(cache).update(vars(filled))
        output[CACHE_KEYS[0]] = cache
    return output if config.return_dict_in_generate else output.sequences


def _restart_positions(model: Any, input_ids: Tensor, call: dict[str, Any], cause: str) -> None:
    """Computes Qwen-VL's 3D positions again. Beside a filled cache, generate() has only offset text positions."""
    # generate() makes them in the shape [1, batch, length], and 5.2 without the first axis. Others are the caller's.
    positions, has_a_picture = call["position_ids"], is_placeholder(model, input_ids).any()
    if not (len(positions) == 1 if positions.dim() == 3 else has_a_picture and is_before("5.3")):
        return
    layout = {name: call.get(name) for name in ("mm_token_type_ids", "image_grid_thw", "video_grid_thw")}
    has_a_grid = layout["image_grid_thw"] is not None or layout["video_grid_thw"] is not None
    if has_a_picture and not has_a_grid:
        raise ValueError(f"{cause}, and the positions of its pictures cannot be computed again; pass no cache")
    tokens = input_ids if input_ids.shape[1] else call["inputs_embeds"]
    mask = input_ids.new_ones(tokens.shape[:2]) if call.get("attention_mask") is None else call["attention_mask"]
    try:
        call["position_ids"] = model._prepare_position_ids_for_generation(tokens, {**layout, "attention_mask": mask})
    except (IndexError, StopIteration) as error:  # The grids are only those of the new pictures.
        raise ValueError(f"{cause}; {_ASK_FOR_THE_MEDIA}") from error

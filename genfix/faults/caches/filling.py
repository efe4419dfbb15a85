"""Reads how much of a prompt a call's cache holds."""

import inspect
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.faults.cache_keys import CACHE_KEYS
from genfix.faults.modules import CACHES

# For each input that has an entry for each token, the tokens' axis.
_BY_TOKEN = {
    "attention_mask": -1,
    "position_ids": -1,
    "token_type_ids": -1,
    "mm_token_type_ids": -1,
    "inputs_embeds": 1,
}
GROWING_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")  # The last holds nothing.
_ATTENTION_LAYERS = (*GROWING_LAYERS, "StaticLayer", "StaticSlidingWindowLayer", "SlidingWindowLayer")
_ATTENTION_CACHES = ("DynamicCache", "StaticCache", "HybridCache", "SlidingWindowCache")


def cache_in(arguments: Mapping[str, Any], *, any_name: bool = False) -> Any:
    """`any_name` also finds the `cache_params` of a Mamba."""
    if any_name:
        return arguments.get(cache_key_in(arguments))
    return next((arguments[key] for key in CACHE_KEYS if arguments.get(key) is not None), None)


def cache_key_in(arguments: Mapping[str, Any]) -> str:
    return next((key for key in (*CACHE_KEYS, "cache_params") if arguments.get(key) is not None), "")


def empty_dynamic_cache(model: Any) -> Any:
    from transformers import DynamicCache

    takes_a_config = "config" in inspect.signature(DynamicCache).parameters
    return DynamicCache(config=model.config.get_text_config(decoder=True)) if takes_a_config else DynamicCache()


def stored(cache: Any, name: str) -> list[Any]:
    """Each layer's "keys" or "values", and None for a layer that holds none."""
    layers = getattr(cache, "layers", None)
    found: Any = (
        [getattr(layer, name, None) for layer in layers] if layers else getattr(cache, f"{name[:-1]}_cache", ())
    )
    return [tensor if getattr(tensor, "ndim", 0) == 4 and tensor.numel() else None for tensor in found]


def rows_of(cache: Any) -> int | None:
    return next((len(keys) for keys in stored(cache, "keys") if keys is not None), None)


def is_mendable(model: Any, config: Any) -> bool:
    """An assistant's cache is the drafter's business, and other drafts would take other random draws."""
    return not (model.config.is_encoder_decoder or getattr(config, "is_assistant", False))


def chunks_overwrite(model: Any, cache: Any) -> bool:
    """To 5.3, chunks go into a static cache from its start, whatever it holds."""
    return hasattr(model, "_get_initial_cache_position") and not is_dynamic(cache)


def is_dynamic(cache: Any) -> bool:
    """Whether it is transformers' own DynamicCache, with keys and values and no other state."""
    return is_of(cache, ("DynamicCache",), GROWING_LAYERS)


def holds_only_attention(cache: Any) -> bool:
    """Whether it is a dynamic or static cache of transformers, with no recurrent state."""
    return is_of(cache, _ATTENTION_CACHES, _ATTENTION_LAYERS)


def counts_new_tokens(model: Any) -> bool:
    """From 5.3, the loops say how many tokens are new. Before, they say at which positions those go."""
    return not hasattr(model, "_cache_dependant_input_preparation") and hasattr(model, "_prefill")


def prompt_length(input_ids: Any, arguments: Mapping[str, Any]) -> int:
    embeds = arguments.get("inputs_embeds")
    return int((input_ids if embeds is None else embeds).shape[1])


def mask_length(arguments: Mapping[str, Any], config: Any) -> int | None:
    mask = arguments.get("attention_mask")
    return getattr(config, "_mask_length", None) if mask is None else int(mask.shape[-1])  # 5.x drops a mask of ones.


def has_whole_prompt(input_ids: Any, arguments: Mapping[str, Any], config: Any) -> bool:
    """False if the caller gave only the new tokens, with a mask that also covers the cached ones."""
    return mask_length(arguments, config) == prompt_length(input_ids, arguments)


def positions_follow_the_cache(input_ids: Tensor, arguments: Mapping[str, Any], cached: int) -> bool:
    """Whether `position_ids` say that the ids are only the new tokens. It reads the last, which is never padding's."""
    positions, mask = arguments.get("position_ids"), arguments.get("attention_mask")
    if positions is None or positions.dim() != 2:
        return False
    tokens = prompt_length(input_ids, arguments) if mask is None else mask.sum(dim=-1).to(positions.device)
    return bool((positions[:, -1] + 1 - tokens).max() >= cached)


def gives_only_new_tokens(input_ids: Tensor, arguments: Mapping[str, Any], config: Any) -> bool:
    """Whether a mask or positions say that the ids come after those of a filled cache."""
    cache = cache_in(arguments)
    if not hasattr(cache, "get_seq_length") or not (cached := int(cache.get_seq_length() or 0)):
        return False
    is_masked_too = (mask_length(arguments, config) or 0) > prompt_length(input_ids, arguments)
    return is_masked_too or positions_follow_the_cache(input_ids, arguments, cached)


def reads_all_ids(model: Any, input_ids: Tensor, arguments: Mapping[str, Any], cached: int) -> bool:
    """From 5.3, stock takes all the ids for new tokens if they are as many as the cached ones, and with drafts."""
    has_drafts = "inputs_tensor" in arguments  # No other loop is given that.
    return counts_new_tokens(model) and (has_drafts or prompt_length(input_ids, arguments) == cached)


def has_other_inputs(model_kwargs: Mapping[str, Any]) -> bool:
    """Whether there is an input, such as a picture, that `first_tokens` cannot cut."""
    others = (value for name, value in model_kwargs.items() if name not in _BY_TOKEN)
    return any(
        isinstance(value, Tensor | list) or (isinstance(value, dict) and any(v is not None for v in value.values()))
        for value in others
    )


def first_tokens(input_ids: Tensor, model_kwargs: Mapping[str, Any], count: int) -> dict[str, Any]:
    given = ((name, model_kwargs.get(name), axis) for name, axis in _BY_TOKEN.items())
    cut = {name: value.narrow(axis, 0, count) for name, value, axis in given if value is not None}
    if "attention_mask" not in cut:  # Stock has dropped a mask of ones, and noted its whole length.
        cut["attention_mask"] = input_ids.new_ones(len(input_ids), count)
    return {**model_kwargs, **cut}


def is_of(cache: Any, kinds: tuple[str, ...], layer_kinds: tuple[str, ...]) -> bool:
    is_known = type(cache).__module__ == CACHES and type(cache).__name__ in kinds
    return is_known and all(type(layer).__name__ in layer_kinds for layer in getattr(cache, "layers", ()))

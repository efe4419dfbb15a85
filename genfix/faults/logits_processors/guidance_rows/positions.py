"""Gives the negative prompt its own positions, where the model would work out wrong ones."""

from typing import Any

import torch
from torch import Tensor

from genfix.support.model_state import (
    has_rotary_positions,
    is_compiled,
    owner_of_rope_deltas,
    skips_padding_in_its_positions,
    takes_an_attention_mask,
    text_config_of,
)
from genfix.support.ownership import is_transformers_own
from genfix.support.versions import computes_cache_position, is_within


def needs_to_be_given_a_cache(model: Any) -> bool:
    """On 4.44, Gemma 2 makes no cache. It can continue a dynamic one within its window, if it is told where."""
    is_gemma_2 = getattr(getattr(model, "config", None), "model_type", None) == "gemma2"
    if not (is_gemma_2 and is_within("4.44", "4.45") and is_transformers_own(model.forward)):
        return False
    attentions = (getattr(layer, "self_attn", None) for layer in getattr(model.base_model, "layers", [None]))
    is_unpruned = all(getattr(attention, "layer_idx", None) == place for place, attention in enumerate(attentions))
    return is_unpruned and takes_an_attention_mask(model) and not is_compiled(model)


def needs_positions(model: Any, is_padded: bool) -> bool:
    if owner_of_rope_deltas(model) is not None:  # The model would use the prompt's `rope_deltas`, or overwrite them.
        return True
    text = text_config_of(model)
    if getattr(text, "model_type", None) == "bamba" and not computes_cache_position(model):
        return True  # It would count from 0 at each step.
    if skips_padding_in_its_positions(model):
        return False
    # Left padding shifts all positions equally. Rotary positions are then right, and must stay bit for bit the same.
    return is_padded and not (has_rotary_positions(text) or _has_older_rotary_settings(text))


def _has_older_rotary_settings(config: Any) -> bool:
    """Those of GPT-J, GPT-NeoX and DBRX. `has_rotary_positions` leaves them out, since GPT-J's table can run out."""
    settings = getattr(config, "attn_config", config)
    return any(hasattr(settings, name) for name in ("rotary_dim", "rotary_emb_base", "rope_theta"))


def call_with_positions(model: Any, input_ids: Tensor, **options: Any) -> Any:
    return model(input_ids, **_positions(model, input_ids, options["attention_mask"]), **options)


def add_positions(context: dict[str, Any], model: Any, args: Any, options: dict[str, Any] | None = None) -> Any:
    """A forward pre-hook. Other threads' passes reach it too, and have no `options` while it is being removed."""
    if options and options.get("attention_mask") is context["attention_mask"]:
        return args, {**_positions(model, args[0], options["attention_mask"]), **options}
    return None


def _positions(model: Any, input_ids: Tensor, attention_mask: Tensor) -> dict[str, Tensor]:
    if needs_to_be_given_a_cache(model):
        end = attention_mask.shape[1]
        return {"cache_position": torch.arange(end - input_ids.shape[1], end, device=input_ids.device)}
    positions = (attention_mask.long().cumsum(dim=1) - 1).clamp(min=0)[:, -input_ids.shape[1] :]
    # Models like RoBERTa reserve a position for padding, and count from the next one.
    table = getattr(getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None)
    reserved: int | None = getattr(table, "padding_idx", None)
    return {"position_ids": positions if reserved is None else positions + reserved + 1}

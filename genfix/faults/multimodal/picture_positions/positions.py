"""Has the model compute the positions of a prompt with pictures, and converts between offsets and `rope_deltas`."""

import inspect
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.model_state import owner_of_rope_deltas
from genfix.support.multimodal.inputs import is_placeholder
from genfix.support.versions import is_before, is_within, prepares_position_ids


def computed(model: Any, input_ids: Tensor, call: Mapping[str, Any], as_text: int) -> tuple[Tensor, list[float]]:
    """The positions of a call with no cache, and each row's offset. The first `as_text` tokens count as text."""
    inputs = {name: value for name, value in call.items() if name not in CACHE_KEYS and value is not None}
    mask = inputs.setdefault("attention_mask", torch.ones_like(input_ids))
    is_hidden = is_placeholder(model, input_ids) & (torch.arange(input_ids.shape[1], device=mask.device) < as_text)
    is_hidden[:, :-1] |= is_hidden[:, 1:].clone()  # Qwen-Omni looks for the token that opens a picture.
    input_ids = input_ids.masked_fill(is_hidden, 0)
    inputs |= {
        name: value.masked_fill(is_hidden, 0) for name, value in inputs.items() if name.endswith("token_type_ids")
    }
    owner = owner_of_rope_deltas(model)
    if prepares_position_ids(model):
        positions = model._prepare_position_ids_for_generation(input_ids, inputs)
        return positions, offsets_after(positions, mask)
    if (sounds := inputs.get("feature_attention_mask")) is not None:  # Qwen-Omni has other names for these.
        inputs["audio_seqlens"] = sounds.sum(dim=1)
    inputs["second_per_grids"] = inputs.get("video_second_per_grid")
    wanted = inspect.signature(owner.get_rope_index).parameters
    positions, _ = owner.get_rope_index(input_ids, **{name: inputs[name] for name in wanted if name in inputs})
    return positions, (positions.masked_fill(mask == 0, 0).amax(dim=(0, 2)) + 1 - mask.sum(dim=1)).tolist()


def offsets_after(positions: Tensor, mask: Tensor | None) -> list[float]:
    """From 5.2, generate() goes on from the prompt's last position, which the model's `rope_deltas` may not match.

    `positions` may have a row for each beam.
    """
    last = positions[-3:, :, -1].amax(dim=0)
    tokens = (
        positions.shape[-1]
        if mask is None
        else mask.sum(dim=1).to(last.device).repeat_interleave(len(last) // len(mask))
    )
    return (last + 1 - tokens).tolist()


def computed_after(
    model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int, offsets: list[float]
) -> tuple[Tensor, list[float]]:
    """As `computed`, for the tokens after a cache with these offsets. The cached ones get no right positions."""
    whole, added = computed(model, input_ids, call, as_text=cached)
    text_axes = len(whole) > 3  # A fourth axis, if there is one, comes first and counts plain tokens.
    shift = whole.new_tensor(offsets)[:, None]
    whole = torch.cat([whole[:text_axes], whole[text_axes:] + shift])
    if is_within("5.3", "5.6") and any(offsets) and all(offset <= 0 and not offset % 1 for offset in offsets):
        # There Qwen2.5-VL multiplies a picture's start by its interval in time, so no shift gives that axis. With as
        # many cached tokens masked as the positions lag behind, the model reaches the right start by itself.
        mask = torch.ones_like(input_ids) if call.get("attention_mask") is None else call["attention_mask"]
        shorter = mask * (mask.cumsum(dim=1) > -shift.to(mask.device))
        whole[-3] = computed(model, input_ids, {**call, "attention_mask": shorter}, as_text=cached)[0][-3]
    return whole, [old + new for old, new in zip(offsets, added, strict=True)]


def offsets_from(model: Any, deltas: Tensor, mask: Tensor | None) -> list[float]:
    """Before 5.3, and where it makes its own positions, the model subtracts the padding too.

    `deltas` may have a row for each beam.
    """
    offsets = deltas.flatten()
    if mask is not None and (is_before("5.3") or not prepares_position_ids(model)):
        offsets = offsets + (mask == 0).sum(dim=1).to(offsets.device).repeat_interleave(len(offsets) // len(mask))
    return offsets.tolist()


def deltas_from(model: Any, offsets: list[float], mask: Tensor | None, device: torch.device) -> Tensor:
    """Before 5.2, the model adds them to the place in the cache, which counts the padding."""
    deltas = torch.tensor(offsets, device=device)
    if mask is not None and not prepares_position_ids(model):
        deltas = deltas - (mask == 0).sum(dim=1).to(device)
    return deltas[:, None]


def for_the_first_pass(positions: Tensor, inputs: Mapping[str, Any]) -> dict[str, Tensor]:
    """The positions of the tokens that this pass reads, in the shape that the model has prepared for it."""
    if not (cached := int(cache_in(inputs).get_seq_length())):  # Another patch has emptied the cache.
        return {}
    rows, width = inputs["input_ids"].shape
    drafted = torch.arange(1, max(cached + width - positions.shape[-1], 0) + 1, device=positions.device)
    whole = torch.cat([positions, (positions.amax(dim=(0, 2), keepdim=True) + drafted).expand(3, -1, -1)], dim=-1)
    own = whole[..., cached : cached + width].repeat_interleave(rows // positions.shape[1], dim=1)
    prepared = inputs.get("position_ids")
    has_a_text_axis = prepared is not None and prepared.dim() == 3 and len(prepared) > 3
    return {"position_ids": torch.cat([inputs["position_ids"][:1], own]) if has_a_text_axis else own}

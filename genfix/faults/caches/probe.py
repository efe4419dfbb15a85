"""Tells whether a cache was made from a call's own tokens, where the arguments cannot.

The model starts a pass over a few of the tokens with a cache of the probe's own, and is stopped at its first write
to that cache. So a probe costs less than one layer, and leaves the caller's cache as it is.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from genfix.faults.caches.filling import (
    cache_in,
    cache_key_in,
    empty_dynamic_cache,
    holds_only_attention,
    prompt_length,
    stored,
)
from genfix.faults.caches.media import is_placeholder
from genfix.faults.model_state import (
    has_rotary_positions,
    keeps_its_state_in_its_layers,
    owner_of_rope_deltas,
    text_config_of,
)
from genfix.faults.modules import CACHES

_MOST_TOKENS = 32
# Relative errors of a token's values. Between the two lie coarse quantisation and a change of adapter.
_ROUNDING, _ANOTHER_TOKEN = 0.15, 0.4


class _Written(Exception):
    """Ends a probe's pass. Its arguments are the layer's number, and the keys and values."""


def begins_with_the_cached_tokens(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> bool | None:
    """None where it cannot be told."""
    cache, mask, length = cache_in(call, any_name=True), call.get("attention_mask"), prompt_length(input_ids, call)
    if not _may_probe(model, call):
        return None
    # The row with the least padding speaks for the batch.
    row = 0 if mask is None else int(mask[:, :cached].sum(dim=1).argmax())
    common = min(cached, length)
    places = torch.arange(common) if mask is None else mask[row, :common].nonzero()[:, 0].cpu()
    has_attention = any(values is not None for values in stored(cache, "values"))
    is_text = torch.ones_like(places).bool()
    if (embeds := call.get("inputs_embeds")) is None:
        is_text = ~is_placeholder(model, input_ids[row, places]).cpu()
    if holds_only_attention(cache) and has_rotary_positions(text_config_of(model)):
        # The first layer's values then depend on their own token alone, so any tokens can be checked.
        places = places[is_text]
        places = torch.cat([places[:_MOST_TOKENS], places[_MOST_TOKENS:][-_MOST_TOKENS:]])
    else:
        places = places[is_text.cumprod(dim=0).bool()]
        places = places[:_MOST_TOKENS] if has_attention else places[-_MOST_TOKENS:]
    inputs = (
        {"input_ids": input_ids[row, places][None]} if embeds is None else {"inputs_embeds": embeds[row, places][None]}
    )
    if not len(places) or not (has_attention or length >= cached):
        return None
    if owner_of_rope_deltas(model) is not None:  # Without positions, the model would compute a new offset.
        inputs["position_ids"] = torch.arange(len(places))[None]

    try:
        layer, _, values = _first_write(model, call, inputs, "update" if has_attention else "update_conv_state")
        if has_attention:
            held = stored(cache, "values")[layer]
            if held.shape[2] < cached:  # A window has dropped the start.
                return None
            pair = values[0].transpose(0, 1), held[row * len(held) // len(input_ids), :, places].transpose(0, 1)
        else:  # A convolution's state is its input for the last few tokens.
            held = cache.layers[layer].conv_states[0]
            count = min(len(places), held.shape[-1])
            pair = values[0, :, -count:].T, held[row * len(held) // len(input_ids), :, -count:].T
        seen, expected = (part.flatten(1).float().cpu() for part in pair)
        error = float(((seen - expected).norm(dim=1) / expected.norm(dim=1).clamp(min=1e-12)).max())
        return True if error < _ROUNDING else False if error > _ANOTHER_TOKEN else None
    except Exception:  # This model's code needs more than tokens, or lays its cache out in another way.
        return None


def has_the_caches_positions(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> bool:
    """For a model with `rope_deltas`: whether its last cached token, at the position that it now gets, has its key."""
    if not _may_probe(model, call):
        return False
    try:
        if (positions := call.get("position_ids")) is None:
            deltas = owner_of_rope_deltas(model).rope_deltas
            positions = deltas.repeat_interleave(len(input_ids) // len(deltas), dim=0) + cached - 1
        else:
            positions = positions[..., cached - 1 : cached]
        name = "input_ids" if call.get("inputs_embeds") is None else "inputs_embeds"
        inputs = {name: call.get(name, input_ids)[:, cached - 1 : cached], "position_ids": positions}
        layer, keys, _ = _first_write(model, call, inputs, "update")
        held = stored(cache_in(call), "keys")[layer][:, :, -1:].float()
        seen = keys[:: len(keys) // len(held)].to(held)
    except Exception:  # The offset is missing, or is that of a batch of another size.
        return False
    # A few large, slowly turning components would hide the others in a norm, so each turning pair is judged alone.
    radius = torch.hypot(held, held.roll(held.shape[-1] // 2, dims=-1))
    return bool(((seen - held).abs() <= 0.2 * radius + 0.05 * radius.median()).all())


def _may_probe(model: Any, call: Mapping[str, Any]) -> bool:
    """Sharded ranks must make the same passes, and dropout would take random draws."""
    return not (call.get("synced_gpus") or model.training or keeps_its_state_in_its_layers(model))


def _first_write(model: Any, call: Mapping[str, Any], inputs: dict[str, Tensor], method: str) -> tuple[Any, ...]:
    def stop(*states: Any, **named: Any) -> None:
        tensors = [state for state in states if isinstance(state, Tensor)]
        layer = named["layer_idx"] if "layer_idx" in named else states[len(tensors)]
        raise _Written(layer, tensors[0], tensors[-1])

    if model.device.type != "meta":
        inputs = {name: value.to(model.device) for name, value in inputs.items()}
    empty = _empty_cache(model, cache_in(call, any_name=True), next(iter(inputs.values())))
    if empty is not None:
        setattr(empty, method, stop)
    # For these, some releases wrap each layer, and would not unwrap it after a pass that is stopped.
    configs = {**vars(model.config), **vars(text_config_of(model))}
    unrecorded = {name.lstrip("_"): False for name, on in configs.items() if "output_" in name[:8] and on is True}
    try:
        output = model.base_model(
            **inputs, **unrecorded, **{cache_key_in(call): empty}, use_cache=True, return_dict=True
        )
    except _Written as written:
        return written.args
    # Only this model's forward pass can make its cache, so the pass has run to its end.
    return next((layer, None, v) for layer, v in enumerate(stored(cache_in(output), "values")) if v is not None)


def _empty_cache(model: Any, like: Any, tokens: Tensor) -> Any:
    if type(like).__module__ == CACHES:
        return empty_dynamic_cache(model)
    ones = torch.ones(tokens.shape[:2], dtype=torch.long, device=tokens.device)
    first_step = {"attention_mask": ones, "cache_position": ones[0].cumsum(dim=0) - 1, "use_cache": True}
    return cache_in(model.prepare_inputs_for_generation(ones, **first_step))

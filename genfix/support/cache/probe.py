"""Tells whether a cache was made from a call's own tokens, where the arguments leave that open.

A probe runs the model on a few of the tokens with an empty cache, and stops the pass at the first write of keys to that
cache. It then compares what would have been written with what the caller's cache holds, which it does not change.

That usually costs less than one layer. A hybrid runs up to its first attention layer, and a model that creates its own
cache runs the whole pass.
"""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import (
    cache_in,
    cache_key_in,
    empty_dynamic_cache,
    holds_only_attention,
    layer_tensors,
    stock_class_of,
)
from genfix.support.cache.prompt import prompt_length
from genfix.support.model_state import (
    has_rotary_positions,
    keeps_state_in_modules,
    needs_a_picture_for_several_ids,
    owner_of_rope_deltas,
    soft_prompt_length,
    text_config_of,
)
from genfix.support.multimodal.inputs import is_placeholder, media_arguments
from genfix.support.recurrent_models import is_recurrent
from genfix.support.targets import CACHES

_TOKENS_AT_EACH_END = 32
_POSITIONS_PER_PASS = 1024
_STATES_IN_MODULES = ("conv1d_state", "recurrent_states")
# A relative error of the values below the first bound means the same token, and one above the second another token. In
# between, it may come from coarse quantisation or from a change of adapter.
_SAME_TOKEN_ERROR, _OTHER_TOKEN_ERROR = 0.15, 0.4


class _StoppedAtFirstWrite(Exception):
    """Ends a probe's pass. Its arguments are the layer's number, and the keys and values."""


def begins_with_the_cached_tokens(
    model: Any,
    input_ids: Tensor,
    call: Mapping[str, Any],
    cached: int,
    at_each_end: int = _TOKENS_AT_EACH_END,
    row: int | None = None,
) -> bool | None:
    """Whether the prompt and the cache start with the same tokens, by a sample of them. None if it cannot tell.

    Without a `row`, it takes those of `_rows_to_probe`.
    """
    cache, mask, length = cache_in(call, any_name=True), call.get("attention_mask"), prompt_length(input_ids, call)
    if not _may_probe(model, call):
        return None
    # RecurrentGemma reads a longer prompt again anyway, also if its history has changed. So only another first token
    # counts there, and the same one proves nothing. Its state takes in the padding, which the probe leaves out.
    has_a_state = keeps_state_in_modules(model)
    if has_a_state and mask is not None and not mask.all():
        return None
    if row is None:
        rows = _rows_to_probe(model, input_ids, call, cached)
        found = {begins_with_the_cached_tokens(model, input_ids, call, cached, at_each_end, row) for row in rows}
        return False if False in found else True if True in found and not has_a_state else None
    common = 1 if has_a_state else min(cached, length)
    checked = torch.arange(common) if mask is None else mask[row, :common].nonzero()[:, 0].cpu()
    has_attention = any(values is not None for values in layer_tensors(cache, "values"))
    is_text = torch.ones_like(checked).bool()
    if (embeds := call.get("inputs_embeds")) is None:
        is_text = ~is_placeholder(model, input_ids[row, checked]).cpu()
    if _can_check_any_token(model, cache):
        checked = checked[is_text]
        checked = torch.cat([checked[:at_each_end], checked[at_each_end:][-at_each_end:]])
    else:
        # The values may depend on earlier tokens, so the probe needs an unbroken run of text.
        checked = checked[is_text.cumprod(dim=0).bool()]
        checked = checked[:_TOKENS_AT_EACH_END] if has_attention else checked[-_TOKENS_AT_EACH_END:]
    inputs = (
        {"input_ids": input_ids[row, checked][None]}
        if embeds is None
        else {"inputs_embeds": embeds[row, checked][None]}
    )
    # A convolution state holds only the last tokens, so the prompt must then reach the end of the cache.
    if not len(checked) or not (has_attention or length >= cached):
        return None
    if embeds is None and needs_a_picture_for_several_ids(model):
        inputs = {"inputs_embeds": model.get_input_embeddings()(inputs["input_ids"])}
    if owner_of_rope_deltas(model) is not None:  # Without positions, the model would compute a new offset.
        inputs["position_ids"] = torch.arange(len(checked))[None]

    # The ids may have been repeated for the beams by now, and the cache not. `row` is scaled to its batch below.
    try:
        layer, _, values = _first_write(model, call, inputs, "update" if has_attention else "update_conv_state")
        if has_attention:
            cached_states = layer_tensors(cache, "values")[layer]
            if cached_states.shape[2] < cached:  # A window has dropped the start.
                return None
            pair = (
                values[0].transpose(0, 1),
                cached_states[row * len(cached_states) // len(input_ids), :, checked].transpose(0, 1),
            )
        else:  # A convolution's state is its input for the last few tokens.
            cached_states = cache.layers[layer].conv_states[0]
            count = min(len(checked), cached_states.shape[-1])
            pair = values[0, :, -count:].T, cached_states[row * len(cached_states) // len(input_ids), :, -count:].T
        seen, expected = (part.flatten(1).float().cpu() for part in pair)
        return _are_alike([(seen, expected)])
    except Exception:  # This model's code needs more than tokens, or lays its cache out in another way.
        if embeds is None or input_ids.shape[1:] != (length,):
            return None
        return begins_with_the_cached_tokens(
            model, input_ids, {**call, "inputs_embeds": None}, cached, at_each_end, row
        )


def begins_with_the_cached_media(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> bool | None:
    """The same question for the pictures and sounds, which this probe has to encode.

    The text counts too, except in a prompt that is longer than the cache: a chat template may have edited its history.
    """
    media, mask, common = media_arguments(call), call.get("attention_mask"), min(cached, input_ids.shape[1])
    marks = is_placeholder(model, input_ids[:, :common]).cpu()
    # A text model would ignore the media, and embed their placeholders.
    takes_the_media = media.keys() & inspect.signature(model.base_model.forward).parameters.keys()
    if not (takes_the_media and marks.any() and _may_probe(model, call)) or call.get("inputs_embeds") is not None:
        return None
    inputs = {"input_ids": input_ids} | ({} if mask is None else {"attention_mask": mask})
    if owner_of_rope_deltas(model) is not None:  # Without positions, the model would compute a new offset.
        inputs["position_ids"] = torch.arange(input_ids.shape[1]).expand_as(input_ids)
    try:
        layer, _, values = _first_write(model, call, inputs, "update", media)
        held = layer_tensors(cache_in(call, any_name=True), "values")[layer]
        if held.shape[2] < cached:  # A window has dropped the start.
            return None
        is_text, pairs = ~marks if mask is None else ~marks & mask[:, :common].bool().cpu(), []
        for row in range(0, len(input_ids), len(input_ids) // len(held)):
            both = (values[row], held[row * len(held) // len(input_ids)])
            seen, expected = (part[:, :common].transpose(0, 1).flatten(1).float().cpu() for part in both)
            # Single patches differ widely if a picture was only compressed again, so a row's count as one.
            pairs += [(seen[marks[row]].reshape(1, -1), expected[marks[row]].reshape(1, -1))]
            pairs += [(seen[is_text[row]], expected[is_text[row]])] if input_ids.shape[1] <= cached else []
        return _are_alike(pairs)
    except Exception:  # The media are only those of a new turn, or this model lays its cache out in another way.
        return None


def _are_alike(pairs: list[tuple[Tensor, Tensor]]) -> bool | None:
    """Each pair has the values that a probe has seen and the cached ones, with a row for each token."""
    errors = [(seen - held).norm(dim=1) / held.norm(dim=1).clamp(min=1e-12) for seen, held in pairs]
    error = float(torch.cat(errors).max())
    return True if error < _SAME_TOKEN_ERROR else False if error > _OTHER_TOKEN_ERROR else None


def _rows_to_probe(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> set[int]:
    """The row with the least padding, and more where one row may match by chance."""
    if cached == 1:
        return set(range(len(input_ids)))
    mask = call.get("attention_mask")
    fullest = 0 if mask is None else int(mask[:, :cached].sum(dim=1).argmax())
    # A turn that is as long as the cache may repeat its text in one row, with another picture.
    may_repeat = cached == prompt_length(input_ids, call) and _can_check_any_token(model, cache_in(call, any_name=True))
    return {fullest, 0, len(input_ids) - 1} if may_repeat else {fullest}


def _can_check_any_token(model: Any, cache: Any) -> bool:
    """Whether the first layer's values depend on their own token alone."""
    return holds_only_attention(cache) and has_rotary_positions(text_config_of(model))


def state_lacks_the_ids(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> bool:
    """Whether a recurrent model's cache was made from other tokens, so that the ids are new ones.

    Many such models need no positions. Assisted decoding feeds all the ids, and so is right with only the new ones.
    """
    if not is_recurrent(model) or input_ids.shape[1] != prompt_length(input_ids, call):
        return False
    # The probe would compare the embedding of a placeholder with the cached picture.
    if call.get("inputs_embeds") is not None and is_placeholder(model, input_ids).any():
        return False
    # A soft prompt, or padding amid the tokens, makes the state of a whole prompt look like another's.
    if soft_prompt_length(model) or ((mask := call.get("attention_mask")) is not None and not mask.all()):
        return False
    matches = begins_with_the_cached_tokens(model, input_ids, call, cached)
    return matches is False or (matches is None and prompt_length(input_ids, call) < cached)


def positions_match_cached_keys(model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int) -> bool:
    """Whether the model's `rope_deltas` still belong to this cache, and not to another call.

    It computes the key of the last cached token at the position that this call gives it, and compares it with the
    cache.
    """
    try:
        if (positions := call.get("position_ids")) is None:
            deltas = owner_of_rope_deltas(model).rope_deltas
            positions = deltas.repeat_interleave(len(input_ids) // len(deltas), dim=0) + cached - 1
        else:
            positions = positions[..., cached - 1 : cached]
        return _may_probe(model, call) and bool(_has_the_cached_key(model, input_ids, call, cached, positions).all())
    except Exception:  # The offset is missing, or is that of a batch of another size.
        return False


def position_of_last_cached_token(
    model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int, candidates: Tensor
) -> list[int] | None:
    """For each row, the one of its candidate positions at which that token has the key that the cache holds."""
    if not _may_probe(model, call):
        return None
    try:
        parts = torch.split(candidates, _POSITIONS_PER_PASS, dim=1)
        fits = torch.cat([_has_the_cached_key(model, input_ids, call, cached, part) for part in parts], dim=1).cpu()
    except Exception:  # This model lays its cache out in another way.
        return None
    return candidates[fits].tolist() if fits.sum(dim=1).eq(1).all() else None


def _has_the_cached_key(
    model: Any, input_ids: Tensor, call: Mapping[str, Any], cached: int, positions: Tensor
) -> Tensor:
    """For each row and each of these positions, whether the last cached token would get the cached key there."""
    name = "input_ids" if call.get("inputs_embeds") is None else "inputs_embeds"
    token = call.get(name, input_ids)[:, cached - 1 : cached].repeat_interleave(positions.shape[-1], dim=1)
    layer, keys, _ = _first_write(model, call, {name: token, "position_ids": positions}, "update")
    held = layer_tensors(cache_in(call), "keys")[layer]
    held = held[:: max(len(held) // len(keys), 1), :, min(cached, held.shape[2]) - 1, None].float()
    seen = keys[:: len(keys) // len(held)].to(held)
    # A few large components that rotate slowly would dominate a norm, so each rotary pair is compared on its own.
    # The bounds allow for half precision. A position that is off by one turns the fastest pair by a whole radian.
    radius = torch.hypot(held, held.roll(held.shape[-1] // 2, dims=-1))
    is_close: Tensor = (seen - held).abs() <= 0.2 * radius + 0.05 * radius.median()
    return is_close.all(dim=-1).all(dim=1)


def _may_probe(model: Any, call: Mapping[str, Any]) -> bool:
    """An extra pass would put sharded ranks out of step, or take draws for dropout."""
    return not (call.get("synced_gpus") or model.training)


@contextmanager
def _without_the_modules_state(model: Any) -> Iterator[None]:
    """RecurrentGemma's pass would go on from that state, and then replace it."""
    modules = model.modules() if keeps_state_in_modules(model) else ()
    held = [(part, name, vars(part)[name]) for part in modules for name in _STATES_IN_MODULES if name in vars(part)]
    try:
        for part, name, _ in held:
            setattr(part, name, None)
        yield
    finally:
        for part, name, state in held:
            setattr(part, name, state)


def _first_write(
    model: Any, call: Mapping[str, Any], inputs: dict[str, Tensor], method: str, media: Mapping[str, Any] | None = None
) -> tuple[Any, ...]:
    """The layer index, keys and values of the first call of the cache's `method`, in a forward pass over `inputs`."""

    def stop(*states: Any, **named: Any) -> None:
        tensors = [state for state in states if isinstance(state, Tensor)]
        layer = named["layer_idx"] if "layer_idx" in named else states[len(tensors)]
        raise _StoppedAtFirstWrite(layer, tensors[0], tensors[-1])

    if model.device.type != "meta":
        inputs = {name: value.to(model.device) for name, value in inputs.items()}
    empty = _empty_cache(model, cache_in(call, any_name=True), next(iter(inputs.values())))
    if empty is not None:
        setattr(empty, method, stop)
    # For `output_attentions` and the like, some releases wrap each layer, and would not unwrap it after the stop.
    settings = (*vars(model.config).items(), *vars(text_config_of(model)).items())
    outputs_off = {
        name.lstrip("_"): False for name, on in settings if name.lstrip("_").startswith("output_") and on is True
    }
    base = model.base_model
    if "inputs_embeds" in inputs and hasattr(base, "inputs_merger"):  # Idefics and SmolVLM may insist on the ids too.
        base = getattr(base, "text_model", base)
    try:
        with _without_the_modules_state(model):
            others = {**(media or {}), **outputs_off, cache_key_in(call): empty}
            output = base(**inputs, **others, use_cache=True, return_dict=True)
    except _StoppedAtFirstWrite as written:
        return written.args
    # Only this model's forward pass can make its cache, so the pass has run to its end.
    return next((layer, None, v) for layer, v in enumerate(layer_tensors(cache_in(output), "values")) if v is not None)


def _empty_cache(model: Any, like: Any, tokens: Tensor) -> Any:
    """An empty cache with the layers of `like`, or None if only the model's forward pass can create one."""
    if stock_class_of(like).__module__ == CACHES and stock_class_of(like).__name__ != "Cache":
        return empty_dynamic_cache(model)
    ones = torch.ones(tokens.shape[:2], dtype=torch.long, device=tokens.device)
    first_step = {"attention_mask": ones, "cache_position": ones[0].cumsum(dim=0) - 1, "use_cache": True}
    return cache_in(model.prepare_inputs_for_generation(ones, **first_step))

"""Keeps the processor's `unconditional_context` in line with the rows: it reorders the context, or starts it over."""

import contextlib
import inspect
from typing import Any, TypedDict

import torch
from torch import Tensor

from genfix.faults.logits_processors.guidance_rows.positions import needs_positions, needs_to_be_given_a_cache
from genfix.support.cache.cache_state import empty_dynamic_cache, sliding_flags
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.model_state import (
    text_config_of,
)
from genfix.support.padding import padding_first
from genfix.support.versions import is_before


class History(TypedDict):
    """A plain dict, so that a used processor's pickle needs no genfix."""

    negative_ids: Tensor | None
    negative_mask: Tensor | None
    needs_positions: bool
    beams: int | None  # None outside generate(), where any row may continue any other.
    takes_turns: bool  # Group beam search calls the processor once for each group.
    prompt_length: int
    previous: Any


def new_history(processor: Any, is_padded: bool) -> History:
    context = processor.unconditional_context
    forward = getattr(processor.model, "forward", None)
    takes_positions = forward is not None and "position_ids" in inspect.signature(forward).parameters
    return {
        "negative_ids": context["input_ids"],
        "negative_mask": context["attention_mask"],
        "needs_positions": takes_positions and needs_positions(processor.model, is_padded),
        "beams": None,
        "takes_turns": False,
        "prompt_length": 0,
        "previous": None,
    }


def is_usable(model: Any, cache: Any) -> bool:
    """Whether the negative prompt's cache can take another step.

    Some recurrent models return none under this name, and a pure Mamba would multiply one token by the whole mask.
    Mamba 2 does so only before 5.25.
    """
    if cache is None:
        return False
    # The model makes this cache with no free slot. Only a sliding layer can make room, by dropping its first token.
    if type(cache).__name__ == "HybridCache" and not all(sliding_flags(cache)):
        return False
    if needs_to_be_given_a_cache(model):
        return bool(cache.get_seq_length() < model.config.sliding_window)
    if hasattr(cache, "linear_cache") and not cache.get_seq_length():  # MiniMax counts its tokens in its first layer.
        return False
    # Early 5.x releases have such layers, but no `is_linear`.
    by_type = [type(layer).__name__ == "LinearAttentionLayer" for layer in getattr(cache, "layers", ())]
    are_linear = getattr(cache, "is_linear", None) or by_type or [False]
    is_mamba_1 = all(are_linear) and getattr(text_config_of(model), "model_type", None) in ("mamba", "falcon_mamba")
    return not (is_mamba_1 or (all(are_linear) and is_before("5.25")))


def start_over(context: dict[str, Any], history: History, input_ids: Tensor) -> None:
    """Set up a first pass over each row's negative prompt and all that the row has generated."""
    start = history["prompt_length"]
    ids = (
        input_ids[:, :start][:, -1:] if history["negative_ids"] is None else _expand(history["negative_ids"], input_ids)
    )
    if history["negative_mask"] is None:
        mask = torch.ones_like(ids, dtype=torch.long)
    else:
        mask = _expand(history["negative_mask"], input_ids)
        order = padding_first(mask)
        ids, mask = ids.gather(1, order), mask.gather(1, order)
    if input_ids.shape[1] > start:
        ids = torch.cat([ids, input_ids[:, start:]], dim=1)
        mask = torch.nn.functional.pad(mask, (0, input_ids.shape[1] - start), value=1)
    context.update({key: None for key in CACHE_KEYS if key in context})
    context.update(input_ids=ids, attention_mask=mask, first_pass=True)


def give_a_cache(context: dict[str, Any], model: Any) -> None:
    """For a first pass, which would otherwise have to be repeated at each step."""
    if context["use_cache"] and context["input_ids"].shape[1] < model.config.sliding_window:
        context["past_key_values"] = empty_dynamic_cache(model)


def _expand(prompts: Tensor, input_ids: Tensor) -> Tensor:
    rows = input_ids.shape[0]
    if rows % prompts.shape[0]:
        raise ValueError(
            f"guidance_scale got {prompts.shape[0]} negative prompts for {rows} rows; give one, or one for each input"
        )
    return prompts.to(input_ids.device).repeat_interleave(rows // prompts.shape[0], dim=0)


def reorder_history(context: dict[str, Any], model: Any, history: History, input_ids: Tensor) -> bool:
    """Reorder the history as the rows were reordered. False if that cannot be done."""
    rows = input_ids.shape[0]
    group = history["beams"] or rows // (1 if history["negative_ids"] is None else history["negative_ids"].shape[0])
    if group > 1:
        try:
            _reorder(context, model, _parents(history, group, input_ids))
        except Exception:  # Some caches have no way to do it.
            return False
    return True


def _parents(history: History, group: int, input_ids: Tensor) -> Tensor:
    """For each row, a row of the previous step that it continues. Equal rows are interchangeable."""
    rows, previous = input_ids.shape[0], history["previous"]
    start = max(history["prompt_length"] - 1, 0)
    now, then = (torch.unflatten(ids[:, start:], 0, (rows // group, group)) for ids in (input_ids[:, :-1], previous))
    continues = (now[:, :, None] == then[:, None]).all(dim=-1)
    first_of_group = torch.arange(0, rows, group, device=input_ids.device)[:, None]
    return (continues.int().argmax(dim=-1) + first_of_group).flatten()


def _reorder(context: dict[str, Any], model: Any, parents: Tensor) -> None:
    for key in ("input_ids", "attention_mask"):
        context[key] = _rows_of(context[key], parents)
    for key in CACHE_KEYS:
        if context.get(key) is not None:
            context[key] = _reorder_cache(context[key], model, parents)


def _reorder_cache(cache: Any, model: Any, parents: Tensor) -> Any:
    if hasattr(cache, "reorder_cache"):
        cache.reorder_cache(parents)
        return cache
    if hasattr(model, "_reorder_cache"):  # It knows the layout of the model's tuples.
        with contextlib.suppress(NotImplementedError):
            return model._reorder_cache(cache, parents)
    return _rows_of(cache, parents)


def _rows_of(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(0, rows.to(value.device))
    return type(value)(_rows_of(part, rows) for part in value)

"""`guidance_scale` keeps a history of its own for the negative prompt, and keeps it badly.

The history is not reordered with the beams or wound back with rejected drafts, the negative prompt is
not expanded to several rows, and a padded one gets wrong positions. Upstream has no fix.
"""

import contextlib
import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.patches.caches import CACHE_KEYS
from genfix.patches.padding import padding_first
from genfix.patches.views import Stock, altered

_HISTORY = "genfix_history"  # in the processor's `unconditional_context`, which belongs to one call


@dataclass
class _History:
    negative_ids: Tensor | None
    negative_mask: Tensor | None
    needs_positions: bool
    beams: int | None  # None: the processor is used outside generate(), and any row may follow any other
    takes_turns: bool = False  # group beam search calls the processor once for each group
    prompt_length: int = 0
    previous: Tensor | None = None


def build_processors(stock: Stock, self: Any, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for processor in processors:
        context = getattr(processor, "unconditional_context", None)
        if isinstance(context, dict) and context.get("first_pass") and _HISTORY not in context:
            mask = context["attention_mask"]
            history = context[_HISTORY] = _new_history(processor, mask is not None and not mask.all())
            history.beams = config.num_beams or 1
            history.takes_turns = (getattr(config, "num_beam_groups", None) or 1) > 1
    return processors


def unconditional_logits(stock: Stock, self: Any, input_ids: Tensor) -> Any:
    context = self.unconditional_context
    history = context.get(_HISTORY)
    if history is None:
        if not context["first_pass"]:  # switched on in the middle of a call
            return stock(self, input_ids)
        history = context[_HISTORY] = _new_history(self, context["attention_mask"] is not None)

    previous = history.previous
    if previous is None or input_ids.shape[1] < history.prompt_length:
        history.prompt_length = input_ids.shape[1]
    if previous is None or history.takes_turns or input_ids.shape != (previous.shape[0], previous.shape[1] + 1):
        _start_over(context, history, input_ids)
    elif history.beams != 1:
        _reorder(context, self.model, _parents(history, previous, input_ids))
    history.previous = input_ids

    if history.needs_positions:
        self = altered(self, model=partial(_call_with_positions, self.model))
    return stock(self, input_ids)


def _new_history(processor: Any, is_padded: bool) -> _History:
    context = processor.unconditional_context
    forward = getattr(processor.model, "forward", processor.model)
    needs_positions = is_padded and "position_ids" in inspect.signature(forward).parameters
    return _History(context["input_ids"], context["attention_mask"], needs_positions, beams=None)


def _start_over(context: dict[str, Any], history: _History, input_ids: Tensor) -> None:
    """Set up a first pass over each row's negative prompt and all that the row has generated."""
    rows, start = input_ids.shape[0], history.prompt_length
    ids = input_ids[:, :start][:, -1:] if history.negative_ids is None else _expand(history.negative_ids, rows)
    if history.negative_mask is None:
        mask = torch.ones_like(ids, dtype=torch.long)
    else:
        mask = _expand(history.negative_mask, rows)
        order = padding_first(mask)
        ids, mask = ids.gather(1, order.to(ids.device)), mask.gather(1, order)
    if input_ids.shape[1] > start:
        ids = torch.cat([ids, input_ids[:, start:]], dim=1)
        mask = torch.nn.functional.pad(mask, (0, input_ids.shape[1] - start), value=1)
    context.update({key: None for key in CACHE_KEYS if key in context})
    context.update(input_ids=ids, attention_mask=mask, first_pass=True)


def _expand(prompts: Tensor, rows: int) -> Tensor:
    if rows % prompts.shape[0]:
        raise ValueError(
            f"guidance_scale got {prompts.shape[0]} negative prompts for {rows} rows; give one, or one for each input"
        )
    return prompts.repeat_interleave(rows // prompts.shape[0], dim=0)


def _parents(history: _History, previous: Tensor, input_ids: Tensor) -> Tensor:
    """For each row, a row of the previous step that it continues. Equal rows are interchangeable."""
    rows = input_ids.shape[0]
    group = history.beams or rows // (1 if history.negative_ids is None else history.negative_ids.shape[0])
    start = max(history.prompt_length - 1, 0)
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


def _call_with_positions(model: Any, input_ids: Tensor, attention_mask: Tensor, **options: Any) -> Any:
    positions = (attention_mask.long().cumsum(dim=1) - 1).clamp(min=0)[:, -input_ids.shape[1] :]
    # RoBERTa and its kin keep a position for padding, and count from the next.
    table = getattr(getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None)
    if (reserved := getattr(table, "padding_idx", None)) is not None:
        positions = positions + reserved + 1
    return model(input_ids, attention_mask=attention_mask, position_ids=positions, **options)

"""Tells which items belong to which row, once generate() has repeated a batch for its beams or samples."""

from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.prompt import first_uncached
from genfix.support.default_processors import rows_per_input
from genfix.support.multimodal.inputs import placeholder_masks, raw_media_by_modality
from genfix.support.multimodal.items import Items, merges_tiles_itself, takes_one_sound_for_each_row
from genfix.support.multimodal.matching import match, match_new_only
from genfix.support.ownership import is_transformers_own


def regrouped(model: Any, input_ids: Tensor, call: Mapping[str, Any], config: Any) -> dict[str, Any] | None:
    """The arguments to replace so that each row has its own items. None if it cannot be told which those are.

    Stock has repeated each entry of each tensor in turn, which is right only where no row has more than one.
    """
    times = rows_per_input(config)
    if times == 1 or not (media := raw_media_by_modality(call)) or _repeats_by_row(model, call):
        return {}
    changes: dict[str, Any] = {}
    masks = placeholder_masks(model, input_ids[::times]) if input_ids.dim() == 2 else {}
    for modality in media.keys() & masks.keys():
        repeated = {name: value for name, value in media[modality].items() if isinstance(value, Tensor)}
        mask = masks[modality]
        # Cached items may have been left out, and the others may then be as many as the rows by chance.
        has_new = mask[:, first_uncached(input_ids, call, config) or 0 :].any(dim=1)
        is_in_each_row = has_new.all() if has_new.any() else mask.any(dim=1).all()
        is_one_in_each_row = is_in_each_row and all(len(value) == len(input_ids) for value in repeated.values())
        if is_one_in_each_row or not mask.any() or not all(_is_repeated(value, times) for value in repeated.values()):
            continue
        if takes_one_sound_for_each_row(model):
            return None
        originals = {name: value[::times] for name, value in repeated.items()}
        if len(mask) == 1:
            changes |= {name: torch.cat([value] * times) for name, value in originals.items()}
            continue
        items = Items.of(model, originals)
        if not items or not (rows := _items_by_row(model, items, mask, call, config, input_ids)):
            return None
        if any(len(row) > 1 for row in rows) or any(len(value) > items.total for value in originals.values()):
            changes |= items.select([row for row in rows for _ in range(times)])
    return changes


def _repeats_by_row(model: Any, call: Mapping[str, Any]) -> bool:
    """Whether the model has a method of its own for it, as Qwen-VL has, or takes tensors that have the batch's rows."""
    expand = model._expand_inputs_for_generation
    has_its_own = is_transformers_own(expand) and not expand.__qualname__.startswith("GenerationMixin.")
    return has_its_own or merges_tiles_itself(model) or call.get("cross_attention_mask") is not None


def _is_repeated(value: Tensor, times: int) -> bool:
    """False if a subclass has repeated the tensor in another way."""
    return not len(value) % times and all(torch.equal(value[::times], value[copy::times]) for copy in range(1, times))


def _items_by_row(
    model: Any, items: Items, mask: Tensor, call: Mapping[str, Any], config: Any, input_ids: Tensor
) -> list[range] | None:
    if isinstance(stated := call.get("batch_num_images"), Tensor) and len(stated) == len(input_ids):
        counts = stated[:: len(input_ids) // len(mask)].tolist()
        if sum(counts) == items.total:
            return [range(*ends) for ends in pairwise([0, *accumulate(counts)])]
    first_new = first_uncached(input_ids, call, config) or 0
    readings = match_new_only(model, items, mask, first_new), match(model, items, mask, first_new)
    if not (best := max(filter(None, readings), key=lambda found: found.evidence, default=None)):
        return None
    return [range(cached.start, new.stop) for cached, new in zip(best.cached, best.new, strict=True)]

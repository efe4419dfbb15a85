"""Finds the offset of a cached conversation: how far its positions lag behind its count of tokens, in each row.

That is `rope_deltas` without the padding. It is kept on the cache as plain data, so the cache pickles without genfix.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.cache.probe import position_of_last_cached_token
from genfix.support.multimodal.inputs import is_placeholder

_ATTRIBUTE = "_rope_offsets"


def keep_with(cache: Any, offsets: list[float] | None, placeholder_ends: list[int] | None) -> None:
    if offsets is None:
        vars(cache).pop(_ATTRIBUTE, None)
    else:
        kept = {"offsets": offsets, "placeholder_ends": placeholder_ends, "length": int(cache.get_seq_length())}
        setattr(cache, _ATTRIBUTE, kept)


def placeholder_ends(model: Any, input_ids: Tensor) -> list[int]:
    """For each row, the length up to its last placeholder. The offset does not change after that."""
    places = torch.arange(1, input_ids.shape[1] + 1, device=input_ids.device)
    return (is_placeholder(model, input_ids) * places).amax(dim=1).tolist()


def of_the_cache(
    model: Any, rows: int, input_ids: Tensor | None, call: Mapping[str, Any], on_the_model: list[float] | None
) -> list[float] | None:
    """`input_ids` is the whole prompt, or None if the call lacks the cached ids. None means that nothing tells."""
    cache = cache_in(call)
    cached = int(cache.get_seq_length())
    ends = None if input_ids is None else placeholder_ends(model, input_ids[:, :cached])
    record = vars(cache).get(_ATTRIBUTE) or {}
    kept, kept_ends = (for_rows(record.get(name), rows) for name in ("offsets", "placeholder_ends"))
    is_as_left = record.get("length") == cached
    if ends is not None and not any(ends):
        kept, is_as_left = [0] * rows, True
    elif kept_ends is not None and (max(kept_ends) > cached or ends not in (None, kept_ends)):
        kept = None  # The cache has been cropped or filled again since.
    # The caller may have reordered the rows of the cache and of `rope_deltas` alike.
    is_reordered = kept is not None and on_the_model is not None and sorted(kept) == sorted(on_the_model)
    if kept == on_the_model is not None or input_ids is None:
        return on_the_model if is_reordered else kept if is_as_left else None

    # The last cached key tells. The model's own offsets come first, because the caller may have set them.
    mask = call.get("attention_mask")
    last = [cached - 1] * rows if mask is None else (mask[:, :cached].sum(dim=1) - 1).tolist()

    def fit(offsets: list[float] | None) -> bool:
        tried = torch.tensor(last)[:, None] + torch.tensor(offsets or 0).long().reshape(-1, 1)
        return offsets is not None and position_of_last_cached_token(model, input_ids, call, cached, tried) is not None

    if fit(on_the_model):
        return on_the_model
    if kept is not None and (is_as_left or fit(kept)):
        return kept
    # The range allows for a video, whose time can run ahead of its tokens.
    found = position_of_last_cached_token(model, input_ids, call, cached, torch.arange(2 * cached).expand(rows, -1))
    if found is not None:
        return [position - count for position, count in zip(found, last, strict=True)]
    return kept if kept_ends is not None else None


def for_rows(values: list[Any] | None, rows: int) -> list[Any] | None:
    """The values of a batch that may since have been repeated for beams, or cut back to one row for each input."""
    if not values or not rows % len(values):
        return values and [value for value in values for _ in range(rows // len(values))]
    fewer = values[:: max(len(values) // rows, 1)]
    return fewer if len(fewer) == rows and for_rows(fewer, len(values)) == values else None

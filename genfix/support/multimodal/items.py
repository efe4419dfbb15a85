"""Splits the tensors of one modality into items: single pictures, tiles, videos or sounds.

Processors lay them out in three ways:

- Each tensor has an entry for each item, as LLaVA's `pixel_values` and `image_sizes`.
- The patches of all items are joined, and a grid says how many each has, as in Qwen-VL.
- Each row has its own tiles, padded with black ones, as in Idefics 3.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from genfix.support.versions import is_before


class Items(NamedTuple):
    tensors: dict[str, Any]
    total: int
    # For each tensor that says how large the items are, a size for each: the area of its grid, or the sum of its mask.
    sizes: dict[str, list[int]]
    is_by_row: bool

    @classmethod
    def of(cls, model: Any, tensors: Mapping[str, Any]) -> "Items | None":
        """None for any other layout."""
        pixels = tensors.get("pixel_values")
        is_by_row = isinstance(pixels, Tensor) and pixels.dim() == 5 and merges_tiles_itself(model)
        if is_by_row:
            is_a_tile = tensors["pixel_values"].flatten(2).any(dim=-1)
            if any(getattr(value, "shape", ())[:2] != is_a_tile.shape for value in tensors.values()):
                return None
            tiles = {name: value[is_a_tile.to(value.device)] for name, value in tensors.items()}
            return cls(tiles, len(tiles["pixel_values"]), {}, is_by_row=True)
        total = min(map(len, tensors.values()))
        sizes = {
            name: found for name, value in tensors.items() if len(value) == total and (found := _sizes(name, value))
        }
        items = cls(dict(tensors), total, sizes, is_by_row=False)
        return items if total and all(items._lengths(value) for value in tensors.values()) else None

    def select(self, rows: Sequence[Sequence[int]]) -> dict[str, Any]:
        """The tensors for a batch whose rows have these items."""
        if self.is_by_row:
            return {
                name: pad_sequence([tiles[list(row)] for row in rows], batch_first=True)
                for name, tiles in self.tensors.items()
            }
        chosen = [item for row in rows for item in row]
        selected = {}
        for name, value in self.tensors.items():
            ends = [0, *accumulate(self._lengths(value))]
            parts = [value[ends[item] : ends[item + 1]] for item in chosen]
            selected[name] = (
                torch.cat(parts) if isinstance(value, Tensor) else [entry for part in parts for entry in part]
            )
        return selected

    def _lengths(self, value: Any) -> list[int]:
        """How many entries of this tensor each item has. It is empty if they fit none of the layouts."""
        return next((lengths for lengths in ([1] * self.total, *self.sizes.values()) if sum(lengths) == len(value)), [])


def merges_tiles_itself(model: Any) -> bool:
    """Idefics 2 and 3 and SmolVLM have a method for it, and take each row's tiles."""
    return hasattr(model.base_model, "inputs_merger")


def takes_one_sound_for_each_row(model: Any) -> bool:
    """Before 5.9, Granite Speech takes the n-th sound's mask for the n-th row's, and raises on more of them."""
    return bool(model.config.model_type.startswith("granite_speech")) and is_before("5.9")


def _sizes(name: str, value: Any) -> list[int]:
    if type(value) is list and "sizes" in name:
        value = torch.as_tensor([[int(side) for side in sides] for sides in value])
    if not isinstance(value, Tensor) or value.dim() < 2:
        return []
    if name.endswith("mask"):
        return (value.flatten(1) != 0).sum(dim=1).tolist()
    if name.endswith("position_ids"):  # Gemma 4 pads them with -1.
        return (value >= 0).all(dim=-1).flatten(1).sum(dim=1).tolist()
    return value.prod(dim=1).tolist() if value.dim() == 2 and not value.is_floating_point() else []

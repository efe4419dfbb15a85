"""Runs a batch in groups, for inputs that cannot share a forward pass, and joins the outputs in the batch's order."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor


def by_groups(run: Callable[[dict[str, Any], Any], Any], batch: Any, labels: Sequence[Hashable], pad: int) -> Any:
    """Calls `run(inputs, label)` once for each label. `pad` fills the shorter rows of the outputs."""
    pieces: dict[int, Any] = {}
    for label in dict.fromkeys(labels):
        members = [index for index, other in enumerate(labels) if other == label]
        inputs = {
            name: _join([rows_of_input(value, i, len(labels)) for i in members], pad) for name, value in batch.items()
        }
        outputs = run(inputs, label)
        pieces.update({index: rows_of_input(outputs, place, len(members)) for place, index in enumerate(members)})
    return _join([pieces[index] for index in range(len(labels))], pad)


def rows_of_input(value: Any, index: int, count: int) -> Any:
    if isinstance(value, Mapping):
        return {name: rows_of_input(part, index, count) for name, part in value.items()}
    if isinstance(value, list) or (isinstance(value, Tensor) and value.dim()):
        rows = len(value) // count
        return value[index * rows : (index + 1) * rows]
    return value


def _join(pieces: list[Any], pad: int) -> Any:
    first = pieces[0]
    if isinstance(first, Mapping):
        names = dict.fromkeys(name for piece in pieces for name in piece)
        return {name: _join([piece.get(name, [None]) for piece in pieces], pad) for name in names}
    if isinstance(first, list):
        return [item for piece in pieces for item in piece]
    if not isinstance(first, Tensor) or not first.dim():
        return first
    return torch.cat(padded_to_one_width(pieces, pad) if first.dim() > 1 else pieces)


def padded_to_one_width(tensors: list[Tensor], value: float) -> list[Tensor]:
    width = max(tensor.shape[-1] for tensor in tensors)
    return [torch.nn.functional.pad(tensor, (0, width - tensor.shape[-1]), value=value) for tensor in tensors]

"""Selects from an entry of `mm_encoder_outputs`, which has one feature for each placeholder."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def feature_counts(output: Any) -> list[int]:
    """The number of features of each item. It is empty if the output has a form that `select_features` cannot cut."""
    pooled: Any = getattr(output, "pooler_output", None)
    layers = getattr(output, "deepstack_features", None) or ()
    if not _are_features(pooled):
        return []
    counts = [item.shape[:-1].numel() for item in pooled]
    fit = all(
        _are_features(layer) and sum(item.shape[:-1].numel() for item in layer) == sum(counts) for layer in layers
    )
    return counts if fit else []


def select_features(output: Any, rows: Sequence[range]) -> Any:
    """A copy with the features in these ranges, as one item for each."""

    def select(features: Any) -> Any:
        is_joined = isinstance(features, Tensor)
        flat = (
            features.flatten(0, -2) if is_joined else torch.cat([item.reshape(-1, item.shape[-1]) for item in features])
        )
        parts = [flat[row.start : row.stop] for row in rows if row]
        return torch.cat(parts).reshape(*[1] * (features.dim() - 2), -1, flat.shape[-1]) if is_joined else parts

    selected = copy.copy(output)
    selected.pooler_output = select(output.pooler_output)
    if layers := getattr(output, "deepstack_features", None):
        selected.deepstack_features = [select(layer) for layer in layers]
    return selected


def _are_features(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.dim() > 1
    return isinstance(value, list | tuple) and all(isinstance(item, Tensor) and item.dim() for item in value)

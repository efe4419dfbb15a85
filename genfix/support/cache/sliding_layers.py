"""Turns a dynamic cache layer with a sliding window into one that keeps every token, and back."""

from typing import Any

import torch

# The layer's own `device` is where it computes. An offloaded cache holds the keys elsewhere.
_CONTENTS = ("keys", "values", "dtype", "device", "is_initialized")


def to_full_layer(layer: Any) -> Any:
    """Zeros stand for the tokens that the window has dropped. The attention mask hides them."""
    from transformers.cache_utils import DynamicLayer

    whole = DynamicLayer()
    _copy_contents(layer, whole)
    if (length := layer.get_seq_length()) and (dropped := length - layer.keys.shape[-2]):
        whole.keys, whole.values = (torch.nn.functional.pad(x, (0, 0, dropped, 0)) for x in (layer.keys, layer.values))
    return whole


def restore_sliding_layer(layer: Any, whole: Any) -> None:
    """Gives the layer what it would hold if it had seen all the tokens of `whole`."""
    _copy_contents(whole, layer)
    layer.cumulative_length = whole.get_seq_length()
    if layer.cumulative_length >= layer.sliding_window:  # A view would keep all the tokens alive.
        layer.keys, layer.values = (x[..., 1 - layer.sliding_window :, :].clone() for x in (whole.keys, whole.values))


def _copy_contents(source: Any, target: Any) -> None:
    vars(target).update({name: value for name, value in vars(source).items() if name in _CONTENTS})

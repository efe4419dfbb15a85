"""Moves padding to the left, where a causal model and its processors expect it."""

from torch import Tensor


def padding_first(attention_mask: Tensor) -> Tensor:
    """For each row, the positions that `gather` needs to put all padding before the text."""
    return (attention_mask != 0).int().sort(dim=1, stable=True).indices

"""Reads what a decoding loop returns."""

from typing import Any

from torch import Tensor


def sequences_in(output: Any) -> Tensor:
    sequences: Tensor = output if isinstance(output, Tensor) else output.sequences
    return sequences

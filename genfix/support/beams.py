"""Finds, from the tokens alone, which row of the previous step each beam continues."""

import torch
from torch import Tensor

PLACEHOLDER_SCORE = -1e9  # Stock gives this score to an empty slot, and adds it to a beam that must not continue.


class BeamParents:
    def __init__(self, beams: int) -> None:
        self._beams = beams
        self._before: Tensor | None = None

    def of(self, input_ids: Tensor) -> Tensor | None:
        """Each row's parent, or None at the first step. Beams with equal tokens have equal states, so any match will
        do.
        """
        before, self._before = self._before, input_ids.clone()  # Group beam search writes into its ids.
        if before is None:
            return None
        inputs, width = len(before) // self._beams, before.shape[1]
        now = input_ids[:, :width].reshape(inputs, self._beams, 1, width)
        matches = (now == before.reshape(inputs, 1, self._beams, width)).all(-1)
        first_rows = torch.arange(inputs, device=input_ids.device)[:, None] * self._beams
        return (matches.int().argmax(-1) + first_rows).flatten()

"""What several fixes know of beam search."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from genfix.support.switched_on import is_on
from genfix.support.versions import has_vectorized_beam_search

PLACEHOLDER_SCORE = -1e9  # Stock gives this score to an empty slot, and adds it to a beam that must not continue.
DEAD_BELOW = PLACEHOLDER_SCORE / 2


class BeamParents:
    """Finds, from the tokens alone, which row of the previous step each beam continues."""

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


def uses_beam_scorer(model: Any, option: Callable[[str], Any]) -> bool:
    """Whether the call runs on `BeamSearchScorer`, which finishes a beam only at EOS.

    Group and constrained beam search still do so after plain beam search was rewritten in 4.50.
    """
    has_beams = (option("num_beams") or 1) > 1
    return has_beams and (not has_vectorized_beam_search(model) or _has_groups_or_constraints(option))


def runs_past_stop_strings(model: Any, config: Any) -> bool:
    """`BeamSearchScorer` ends no single beam at a stop string. Where no patch corrects that, none may expose it."""
    if not (getattr(config, "stop_strings", None) and uses_beam_scorer(model, vars(config).get)):
        return False
    is_plain = not has_vectorized_beam_search(model) and not _has_groups_or_constraints(vars(config).get)
    return not (is_plain and config.pad_token_id is not None and is_on("scorer-stop-strings"))


def _has_groups_or_constraints(option: Callable[[str], Any]) -> bool:
    return bool((option("num_beam_groups") or 1) > 1 or option("force_words_ids") or option("constraints"))

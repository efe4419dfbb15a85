"""`compute_transition_scores` indexes the flattened scores with the config's `vocab_size`.

The patch applies if the config has no such size, or if the scores have another.
"""

import contextlib
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def transition_scores(
    stock: Stock, self: Any, sequences: Tensor, scores: Any, beam_indices: Any = None, normalize_logits: bool = False
) -> Any:
    configs = (self.config, self.config.get_text_config() if hasattr(self.config, "get_text_config") else self.config)
    sizes = {getattr(config, "vocab_size", None) for config in configs}  # Releases differ in which they read.
    if not len(scores) or scores[0].dim() != 2 or sizes == {scores[0].shape[1]}:
        return stock(self, sequences, scores, beam_indices, normalize_logits)
    if sizes == {None, scores[0].shape[1]}:
        with contextlib.suppress(AttributeError):
            return stock(self, sequences, scores, beam_indices, normalize_logits)
    hit(__name__)
    return _picked(sequences, scores, beam_indices, normalize_logits)


def _picked(sequences: Tensor, scores: Any, beam_indices: Tensor | None, normalize: bool) -> Tensor:
    if beam_indices is None:
        beam_indices = torch.arange(len(scores[0]), device=sequences.device)[:, None].expand(-1, len(scores))
    steps = int((beam_indices >= 0).sum(dim=1).max())
    rows, tokens = beam_indices[:, :steps].long(), sequences[:, sequences.shape[1] - steps :]
    has_ended = rows < 0
    rows, tokens = rows.masked_fill(has_ended, 0), tokens.masked_fill(has_ended, 0)
    picks = [
        (step.log_softmax(dim=1) if normalize else step)[rows[:, index], tokens[:, index]]
        for index, step in enumerate(scores[:steps])
    ]
    return torch.stack(picks, dim=1).masked_fill(has_ended, 0)

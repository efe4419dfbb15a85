"""On 4.54 to 4.56, Qwen2-VL and Qwen2.5-VL subtract a row's padding twice after their first pass.

`prepare_inputs_for_generation` adds `rope_deltas`, which lack the padding, to text positions that lack it too. Its
`position_ids` have four axes. The first counts plain tokens, and the other three are spatial.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from genfix.faults.multimodal.picture_positions import PADDING_RELEASES, PADDING_TARGETS
from genfix.support.ownership import is_transformers_own
from genfix.support.versions import is_within


class Shortfall(NamedTuple):
    """What these `rope_deltas` lack, in each row."""

    deltas: Tensor
    amounts: Tensor

    def made_up_in(self, positions: Tensor) -> Tensor:
        """Positions change only where they are still stock's sum with these deltas."""
        text, spatial, rows = positions[:1], positions[1:], positions.shape[1]  # There is a row for each beam.
        deltas, amounts = (one.to(text.device).repeat_interleave(rows // len(one), dim=0) for one in self)
        return torch.cat([text, torch.where(spatial == text + deltas, spatial + amounts, spatial)])


def is_left_to_genfix(model: Any, mask: Tensor | None) -> bool:
    """Whether the call meets the fault, and no subclass or hook of the user's may be adding the padding back."""
    method = type(model).prepare_inputs_for_generation
    has_the_fault = is_within(*PADDING_RELEASES) and method.__module__ in (target.module for target in PADDING_TARGETS)
    if not has_the_fault or mask is None or mask.dim() != 2 or mask.all():
        return False
    hooks = (model._forward_pre_hooks.get(key) for key in list(getattr(model, "_forward_pre_hooks_with_kwargs", ())))
    has_a_foreign_hook = any(not str(getattr(hook, "__module__", "")).startswith("genfix.") for hook in hooks if hook)
    return is_transformers_own(method) and not has_a_foreign_hook


def measured(positions: Tensor, mask: Tensor | None, deltas: Tensor) -> Shortfall | None:
    """From the pass that has computed these deltas, whose positions are right."""
    if mask is None or mask.shape != positions.shape[1:]:
        return None
    mask = mask.to(positions.device)
    ends = positions[1:].masked_fill(mask == 0, -1).amax(dim=(0, 2)) + 1
    return Shortfall(deltas.clone(), (ends - mask.count_nonzero(dim=1))[:, None] - deltas.to(positions.device))


def of_a_conversation(deltas: Tensor, mask: Tensor) -> Shortfall:
    """For the deltas that `positions.deltas_from` has made for a cached turn."""
    return Shortfall(deltas.clone(), (mask == 0).sum(dim=1, keepdim=True))

"""The assistant drafts greedily, but its drafts are judged as if it had sampled them (upstream report 32867).

That pair is the trigger. The patch gives a greedy draft its true chance of 1, so the assistant still draws nothing.
Upstream mended it in 4.45.0.
"""

from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def init_drafter(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    if call["generation_config"].do_sample and not self.generation_config.do_sample:
        self._is_judged_by_sampling = True


def draft(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = stock(self, *args, **kwargs)
    # A subclass may have turned sampling back on.
    if not hasattr(self, "_is_judged_by_sampling") or self.generation_config.do_sample or result[1] is None:
        return result
    hit(__name__)
    ids, logits = result
    drafted = ids[:, -logits.shape[1] :, None].to(logits.device)
    return ids, torch.full_like(logits, -torch.inf).scatter_(2, drafted, 0)

"""Runs `_speculative_sampling` without knowing beforehand whether the draft ends at a stop.

Stock needs that answer only if it accepts the whole draft, to decide whether it draws one more token. So a criterion
can be asked as late as that, and the random draws stay the same.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from genfix.support.ownership import Stock, is_transformers_own

# These give their logits with each draft. The loop judges a draft without logits by itself.
_GENERATORS = ("AssistedCandidateGenerator", "EarlyExitCandidateGenerator")


def is_sampled(call: dict[str, Any]) -> bool:
    return bool(call.get("do_sample") or getattr(call.get("generation_config"), "do_sample", False))


def can_ask_after_acceptance(call: dict[str, Any]) -> bool:
    """Whether each draft of this loop goes to stock's own function, with no one else to see its arguments."""
    from transformers.generation import utils

    generator = call.get("candidate_generator")
    has_logits = (
        call.get("assistant_tokenizer") is None if generator is None else type(generator).__name__ in _GENERATORS
    )
    return is_sampled(call) and has_logits and is_transformers_own(utils._speculative_sampling)


def sample_and_then_ask(stock: Stock, call: dict[str, Any], ends_at_a_stop: Callable[[Tensor], bool]) -> Any:
    ids, count = call["candidate_input_ids"], call["candidate_length"]
    tokens, matches = stock(**{**call, "is_done_candidate": True})
    # Stock returns an accepted draft as a view, which tells without a wait for the device.
    is_accepted = tokens.data_ptr() == ids[:, -count:].data_ptr()
    if not is_accepted or ends_at_a_stop(ids) or call["is_done_candidate"]:
        return tokens, matches
    following = torch.multinomial(call["new_logits"].softmax(dim=-1)[:, count], num_samples=1)
    return torch.cat([tokens, following], dim=1), matches + 1

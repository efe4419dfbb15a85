"""Answers the question that stock asks before each pass, up to 5.17: whether the draft ends at a stop.

A criterion with a memory cannot go back from the end of a draft to its first token. The answer only saves the token
after the draft, which the patch can cut off. So the user's criteria are left out where that token changes nothing else,
and see each token once, as in plain decoding. Elsewhere a copy answers. A criterion that cannot be copied waits
for an accepted draft where it can, and otherwise answers itself, as on stock.
"""

from contextlib import suppress
from functools import partial
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.criteria import independent_copy, is_stocks_criterion
from genfix.faults.assisted_decoding.assisted_stop.memory import Memory
from genfix.faults.assisted_decoding.assisted_stop.waiting_criteria import WaitingCriteria
from genfix.support.ownership import is_transformers_own
from genfix.support.versions import is_before


def can_hide_drafts(model: Any, call: dict[str, Any]) -> bool:
    """After an assistant's draft, one more token takes a random draw, or changes the drafts of later calls."""
    if (assistant := _assistant_in(model, call)) is None:
        return True
    if _raises_on_stock(call):  # Then there are no draws or drafts of stock to keep.
        return True
    return not _is_sampled(call) and not _learns_from_the_call(getattr(assistant, "generation_config", None))


def can_wait_for_acceptance(call: dict[str, Any]) -> bool:
    """Whether the draft goes to stock's own `_speculative_sampling`, with no one else to see its arguments."""
    from transformers.generation import utils

    return _is_sampled(call) and is_transformers_own(utils._speculative_sampling)


def _is_sampled(call: dict[str, Any]) -> bool:
    return bool(call.get("do_sample") or getattr(call.get("generation_config"), "do_sample", False))


def _raises_on_stock(call: dict[str, Any]) -> bool:
    """The assistant fails on stop strings, and on a minimum length where the loop of 4.57 makes its generator."""
    config = call.get("generation_config")
    refuses_a_minimum = "candidate_generator" not in call and is_before("5.0")
    return bool(getattr(config, "stop_strings", None) or (refuses_a_minimum and getattr(config, "min_length", 0)))


def _learns_from_the_call(assistants_config: Any) -> bool:
    """Stock tunes the length of the drafts, and with scikit-learn the confidence at which they end."""
    from transformers.utils import is_sklearn_available

    if getattr(assistants_config, "num_assistant_tokens_schedule", None) == "heuristic":
        return True
    return bool(getattr(assistants_config, "assistant_confidence_threshold", None) and is_sklearn_available())


def _assistant_in(model: Any, call: dict[str, Any]) -> Any:
    """None for prompt lookup. From 4.57, the loop makes its generator itself, by these options and in this order."""
    if (generator := call.get("candidate_generator")) is not None:
        is_lookup = type(generator).__name__ == "PromptLookupCandidateGenerator"
        return None if is_lookup else getattr(generator, "assistant_model", model)
    config = call["generation_config"]
    if config.assistant_early_exit is not None:
        return model
    if config.prompt_lookup_num_tokens is not None:
        return None
    return model if call.get("assistant_model") is None else call["assistant_model"]


class DraftStops:
    def __init__(self, *, hides_drafts: bool, can_wait: bool, asks_as_stock: bool) -> None:
        self._hides_drafts, self._can_wait, self._asks_as_stock = hides_drafts, can_wait, asks_as_stock
        self.waiting = WaitingCriteria()
        self.hidden_length: int | None = None
        self._remembering: set[int] = set()

    def ask(self, criteria: Any, input_ids: Tensor, scores: Any, options: dict[str, Any], *, is_empty: bool) -> Any:
        self.waiting = WaitingCriteria()
        if self._asks_as_stock:
            return criteria(input_ids, scores, **options)
        # The user's have answered for the text before an empty draft. A stop there would make stock add no token.
        if self._hides_drafts or is_empty:
            self.hidden_length = input_ids.shape[1]
            return type(criteria)(filter(is_stocks_criterion, criteria))(input_ids, scores, **options)
        askers = [one if is_stocks_criterion(one) else partial(self._ask_a_users, one) for one in criteria]
        return type(criteria)(askers)(input_ids, scores, **options)

    def remembers_a_draft(self, criterion: Any) -> bool:
        has_waited = any(one is criterion for one in self.waiting.criteria)
        return id(criterion) in (self.waiting.remembering if has_waited else self._remembering)

    def _ask_a_users(self, criterion: Any, /, *args: Any, **options: Any) -> Any:
        memory = Memory(criterion)  # A copy too can change a number that its class or its module holds.
        answer = self._ask_a_copy_or_itself(criterion, args, options)
        if memory.has_changed():
            self._remembering.add(id(criterion))
        return answer

    def _ask_a_copy_or_itself(self, criterion: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        with suppress(Exception):  # A copy may look itself up somewhere. If the error is its own, it comes again.
            if id(criterion) not in self._remembering and (copy := independent_copy(criterion)) is not None:
                return copy(*args, **options)
        if self._can_wait:
            self.waiting.criteria.append(criterion)
            return False
        return criterion(*args, **options)

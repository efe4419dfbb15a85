"""Answers the question that stock asks before each pass, up to 5.17: whether the draft ends at a stop.

A criterion with a memory cannot go back from the end of a draft to its first token. The answer only saves the token
after the draft, which the patch can cut off. So the user's criteria are left out where that token changes nothing else,
and see each token once, as in plain decoding. Elsewhere a copy answers, or else the criterion itself: with
sampling once the draft is accepted, and otherwise as on stock.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.criteria import independent_copy, is_stocks_criterion
from genfix.faults.assisted_decoding.assisted_stop.memory import Memory
from genfix.faults.assisted_decoding.assisted_stop.sampling import is_sampled
from genfix.support.cache.cache_state import cache_in
from genfix.support.multimodal.second_faults import was_cropped
from genfix.support.versions import is_before


def longest_shown_draft(model: Any, call: dict[str, Any]) -> float:
    """The length of the longest text with a draft that the user's criteria are asked about.

    After an assistant's draft, one more token takes a random draw, or changes the drafts of later calls. That matters
    only where stock can accept the whole draft.
    """
    if (assistant := _assistant_in(model, call)) is None or _raises_on_stock(model, call):
        return 0
    if is_sampled(call):
        return _longest_sample_of_stock(call)
    return math.inf if _learns_from_the_call(getattr(assistant, "generation_config", None)) else 0


def _longest_sample_of_stock(call: dict[str, Any]) -> float:
    """Stock's length penalty turns the score of a masked EOS into NaN, on which sampling raises."""
    decay = getattr(call.get("generation_config"), "exponential_decay_length_penalty", None)
    if not decay or decay[1] < 1:
        return math.inf
    processors = {type(one).__name__: one for one in call["logits_processor"]}
    penalty = processors.get("ExponentialDecayLengthPenalty")
    if penalty is None or not all(type(one).__module__.startswith("transformers.") for one in processors.values()):
        return math.inf
    if processors.keys() & {"InfNanRemoveLogitsProcessor", "SuppressTokensLogitsProcessor"}:  # They may take it out.
        return math.inf
    length: int = penalty.regulation_start + 1
    return length if (call["generation_config"].min_length or 0) > length else math.inf


def _raises_on_stock(model: Any, call: dict[str, Any]) -> bool:
    """The assistant fails on stop strings, before 4.57 on `encoder_repetition_penalty`, and then on a minimum length.

    Before 5.3, the loop fails on a cache of the whole prompt, which `reused-cache` has cropped by now.
    """
    if was_cropped(cache_in(call)) and is_before("5.3"):
        return True
    config = call.get("generation_config")
    penalises_the_source = getattr(config, "encoder_repetition_penalty", None) not in (None, 1)
    if penalises_the_source and model.config.is_encoder_decoder and is_before("4.57"):
        return True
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
    def __init__(self, *, longest_shown: float, can_wait: bool, asks_as_stock: bool) -> None:
        self._longest_shown, self._can_wait, self._asks_as_stock = longest_shown, can_wait, asks_as_stock
        self.hidden_length: int | None = None
        self._remembering: set[int] = set()
        self.waiting: list[Any] = []  # The criteria that wait for this round's draft to be accepted.
        self.has_taken_a_request = False

    def ask(self, criteria: Any, input_ids: Tensor, scores: Any, options: dict[str, Any], *, is_empty: bool) -> Any:
        self.waiting = []
        if self._asks_as_stock:
            return criteria(input_ids, scores, **options)
        # The user's have answered for the text before an empty draft. A stop there would make stock add no token.
        if input_ids.shape[1] > self._longest_shown or is_empty:
            self.hidden_length = input_ids.shape[1]
            return type(criteria)(filter(is_stocks_criterion, criteria))(input_ids, scores, **options)
        askers = [one if is_stocks_criterion(one) else partial(self._ask_a_users, one) for one in criteria]
        return type(criteria)(askers)(input_ids, scores, **options)

    def ask_the_waiting(self, input_ids: Tensor) -> bool:
        """The loop asks again at the block's end, with the scores and the streamed text, and that answer counts."""
        has_a_stop = False
        for criterion in self.waiting:
            with self._noting_a_change(criterion):
                if criterion(input_ids, None):
                    has_a_stop = True
                    # One that takes a request to stop, as by clearing an event, will not say so again.
                    self.has_taken_a_request |= not criterion(input_ids, None)
        return has_a_stop

    def remembers_a_draft(self, criterion: Any) -> bool:
        return id(criterion) in self._remembering

    def _ask_a_users(self, criterion: Any, /, *args: Any, **options: Any) -> Any:
        with suppress(Exception):  # A copy may look itself up somewhere. If the error is its own, it comes again.
            if not self.remembers_a_draft(criterion) and (copy := independent_copy(criterion)) is not None:
                with self._noting_a_change(criterion):  # A copy too can change what its class or its module holds.
                    return copy(*args, **options)
        if self._can_wait:
            self.waiting.append(criterion)
            return False
        with self._noting_a_change(criterion):
            return criterion(*args, **options)

    @contextmanager
    def _noting_a_change(self, criterion: Any) -> Iterator[None]:
        memory = Memory(criterion)
        try:
            yield
        finally:
            if memory.has_changed():
                self._remembering.add(id(criterion))

"""Assisted decoding accepts tokens in blocks, and asks its stopping criteria only at a block's end.

So it runs past a stop string or `max_new_tokens`, and a prompt that ends in EOS yields nothing. With
an assistant model, `stop_strings` raises. Upstream mended the length in 5.14.0 and EOS in 5.18.0.

The loop runs as stock runs it, with the same drafts and random draws. The patch asks the criteria
about every accepted token, and afterwards cuts off what came after the first stop.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from genfix.patches.caches import CACHE_KEYS
from genfix.patches.generation.assisted_output import CacheRewinder, cut_output
from genfix.patches.views import StandIn, Stock

# From 4.57 the loop builds its candidate generator itself, and this leads that back to the call's watch.
_current_watch: ContextVar["_StopWatch | None"] = ContextVar("genfix_assisted_stop", default=None)


def decode(stock: Stock, self: Any, input_ids: Tensor, **call: Any) -> Any:
    if input_ids.shape[0] != 1:  # Stock refuses this, in its own words.
        return stock(self, input_ids, **call)
    positions = getattr(self.config, "max_position_embeddings", None)
    longest_draft = positions and max(positions, call["generation_config"].max_length or 0)
    cache = CacheRewinder(next((call[key] for key in CACHE_KEYS if key in call), None))
    watch = _StopWatch(call["stopping_criteria"], input_ids.shape[1], call.get("streamer"), longest_draft, cache)
    call["stopping_criteria"] = watch
    if call.get("streamer") is not None:
        call["streamer"] = _MutedStreamer(call["streamer"])
    if "candidate_generator" in call:
        watch.follow(call["candidate_generator"])
    token = _current_watch.set(watch)
    excess = 0
    try:
        output = stock(self, input_ids, **call)
        excess = watch.tokens_after_stop()
    finally:
        _current_watch.reset(token)
        watch.release()
        cache.finish(self, watch.accepted_length - excess, excess)
    return cut_output(self, output, input_ids.shape[1], excess)


def build_generator(stock: Stock, self: Any, **call: Any) -> Any:
    # From 4.57 to 5.2 stock hands the assistant the main model's minimum length twice, and then objects to it.
    if call["generation_config"].min_length and call["generation_config"].prompt_lookup_num_tokens is None:
        processors = call["logits_processor"]
        kept = (p for p in processors if type(p).__name__ != "MinLengthLogitsProcessor")
        call["logits_processor"] = type(processors)(kept)
    generator = stock(self, **call)
    config = getattr(generator, "generation_config", None)
    if config is not None and config is not call["generation_config"]:
        # The assistant gets neither the tokenizer nor the source's ids. Its drafts can do without both.
        config.stop_strings = None
        assistant = getattr(generator, "assistant_model", None)
        if getattr(getattr(assistant, "generation_config", None), "stop_strings", None):
            generator.assistant_kwargs["stop_strings"] = None  # or its own would take their place
        if self.config.is_encoder_decoder:
            config.encoder_repetition_penalty, config.encoder_no_repeat_ngram_size = 1.0, 0
    if getattr(generator, "eos_token_id", ()) is None:
        generator.eos_token_id = call["input_ids"].new_empty(0)  # Prompt lookup fails on a model without EOS.
    if (watch := _current_watch.get()) is not None and watch.generator is None:
        watch.follow(generator)
    return generator


class _MutedStreamer(StandIn):
    """The watch streams each block, once it knows how much of it stays."""

    def put(self, value: Tensor) -> None:
        pass


class _StopWatch(StandIn):
    """Stands in for the stopping criteria. Stock asks it about each accepted block and, to 5.17, each draft."""

    def __init__(
        self, criteria: Any, prompt_length: int, streamer: Any, longest_draft: int | None, cache: CacheRewinder
    ) -> None:
        super().__init__(criteria)
        self.generator: Any = None
        self.accepted_length = prompt_length
        self._cache = cache
        self._streamer = streamer
        self._longest_draft = longest_draft
        self._is_drafting = False
        self._stops: list[Tensor] = []
        self._whole_block = [criterion for criterion in criteria if type(criterion).__name__ in _BLOCK_TESTS]
        self._token_by_token = type(criteria)(c for c in criteria if type(c).__name__ not in _BLOCK_TESTS)

    def follow(self, generator: Any) -> None:
        """Learn from the generator, which belongs to this call, whether a question is about a draft."""
        self.generator = generator
        get_candidates, update_strategy = generator.get_candidates, generator.update_candidate_strategy

        def draft(*args: Any, **kwargs: Any) -> Any:
            self._is_drafting = True
            self._cache.catch_up()
            ids, logits = get_candidates(*args, **kwargs)
            # A looked-up draft may pass the model's last position. One with logits keeps to max_length.
            return (ids[:, : self._longest_draft] if logits is None else ids), logits

        def accept(*args: Any, **kwargs: Any) -> Any:
            self._is_drafting = False
            return update_strategy(*args, **kwargs)

        generator.get_candidates, generator.update_candidate_strategy = draft, accept

    def release(self) -> None:
        """Break the cycle through the generator, which would keep the assistant's cache alive."""
        if self.generator is not None:
            del self.generator.get_candidates, self.generator.update_candidate_strategy

    def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Any:
        if input_ids.shape[1] <= self.accepted_length:  # An empty draft: the prompt's own end is no stop.
            return input_ids.new_zeros(1, dtype=torch.bool)
        if self._is_drafting:
            return self._real(input_ids, scores, **options)

        start, self.accepted_length = self.accepted_length, input_ids.shape[1]
        stops = self._stops_in_block(input_ids, start, scores)
        self._stops.append(stops)
        if self._streamer is not None:
            self._streamer.put(input_ids[:, start : start + _through_first(stops)].cpu())
        return stops.any(dim=0, keepdim=True)

    def tokens_after_stop(self) -> int:
        return sum(map(len, self._stops)) - _through_first(torch.cat(self._stops)) if self._stops else 0

    def _stops_in_block(self, input_ids: Tensor, start: int, scores: Any) -> Tensor:
        end = input_ids.shape[1]
        stops = input_ids.new_zeros(end - start, dtype=torch.bool)
        for criterion in self._whole_block:
            stops = stops | _BLOCK_TESTS[type(criterion).__name__](criterion, input_ids, start)
        if self._token_by_token:
            stops = stops | torch.cat(
                [
                    self._token_by_token(input_ids[:, :length], scores and scores[: len(scores) - (end - length)])
                    for length in range(start + 1, end + 1)
                ]
            )
        return stops


def _through_first(stops: Tensor) -> int:
    return int((stops[:-1].cumsum(dim=0) == 0).sum()) + 1


def _is_eos(criterion: Any, input_ids: Tensor, start: int) -> Any:
    return criterion(input_ids[0, start:, None], None)


def _is_too_long(criterion: Any, input_ids: Tensor, start: int) -> Any:
    return torch.arange(start + 1, input_ids.shape[1] + 1, device=input_ids.device) >= criterion.max_length


# The two criteria that nearly every call has are answered for a block at once.
_BLOCK_TESTS = {"EosTokenCriteria": _is_eos, "MaxLengthCriteria": _is_too_long}

"""`_assisted_decoding` accepts tokens in blocks, and calls the stopping criteria only at the end of a block.

So it runs past a stop string or `max_new_tokens` (up to 5.13), and a prompt that ends in EOS yields nothing (up to
5.17). `_get_candidate_generator` also gives the assistant options that it cannot use, such as `stop_strings`.

The loop runs as in stock, with the same drafts and random draws. `StopTracker` calls the criteria for every accepted
token. Afterwards, the patch cuts the output and the cache back to the first stop.
"""

import math
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor

from genfix.faults.assisted_decoding.assisted_stop.buffered_streamer import BufferedStreamer
from genfix.faults.assisted_decoding.assisted_stop.criteria import is_stocks_criterion
from genfix.faults.assisted_decoding.assisted_stop.draft_stops import DraftStops, longest_shown_draft
from genfix.faults.assisted_decoding.assisted_stop.output import CacheRewinder, cut_output
from genfix.faults.assisted_decoding.assisted_stop.sampling import can_ask_after_acceptance, sample_and_then_ask
from genfix.faults.assisted_decoding.assisted_stop.stop_tracker import StopTracker
from genfix.support.cache.cache_state import cache_in, cached_length, legacy_cached_length
from genfix.support.cache.embeddings import has_embeddings_beside_a_tuple_cache
from genfix.support.cache.prompt import prompt_length
from genfix.support.drafts import assistant_fails_in_round_two, has_draft_fault, loop_has_draft_fault
from genfix.support.explained_errors import ABOUT_LENGTHS, explaining_errors
from genfix.support.hits import hit
from genfix.support.model_state import (
    learned_position_count,
    needs_a_picture_for_several_ids,
    soft_prompt_length,
    takes_one_token_at_a_time,
)
from genfix.support.multimodal.second_faults import was_cropped
from genfix.support.outputs import sequences_in
from genfix.support.ownership import Stock, has_no_foreign_wrapper
from genfix.support.versions import checks_drafts_for_a_stop

# These come from a cache that is cropped or continued with several tokens, and never from a device or its memory.
_ERRORS_OF_LATER_ROUNDS = f"{ABOUT_LENGTHS}|Sizes of tensors must match|to type float without overflow|attribute 'crop'"
_rewinder: ContextVar[CacheRewinder | None] = ContextVar("genfix_assisted_stop", default=None)
_draft_stops: ContextVar[DraftStops | None] = ContextVar("genfix_draft_stops", default=None)
_is_standing_aside: ContextVar[bool] = ContextVar("genfix_unsound_drafts", default=False)


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    # Stock raises its own error for a batch. A custom `StoppingCriteriaList` may combine its criteria in another way.
    if input_ids.shape[0] != 1 or not type(call["stopping_criteria"]).__module__.startswith("transformers."):
        return stock(self, input_ids, **call)
    # Prompt lookup then raises at its first match. Going on where stock stops too early would only meet that error.
    if getattr(call.get("candidate_generator"), "eos_token_id", ()) is None and soft_prompt_length(self):
        return stock(self, input_ids, **call)
    hit(__name__)
    cache = CacheRewinder(cache_in(call))
    stream = None if call.get("streamer") is None else BufferedStreamer(call["streamer"])
    may_stop_at_the_prompt = _later_rounds_may_raise(self, input_ids, call)
    # Stock stops early for a criterion that remembers a rejected draft. That stays where going on would be wrong.
    asks_as_stock = may_stop_at_the_prompt or _has_a_fault_behind_a_users_stop(self, input_ids, call)
    drafts = DraftStops(
        longest_shown=longest_shown_draft(self, call),
        can_wait=can_ask_after_acceptance(call),
        asks_as_stock=asks_as_stock,
    )
    tracker = StopTracker(
        input_ids.shape[1],
        stream,
        cache,
        drafts,
        is_synced=bool(call.get("synced_gpus")),
        may_stop_at_the_prompt=may_stop_at_the_prompt,
    )
    call["stopping_criteria"] = tracker.wrap(call["stopping_criteria"])
    with ExitStack() as stack:
        stack.callback(_rewinder.reset, _rewinder.set(cache))
        stack.callback(_draft_stops.reset, _draft_stops.set(drafts))
        if stream is not None and has_no_foreign_wrapper(stock):
            call["streamer"] = stream
        elif stream is not None:
            stack.enter_context(stream.installed_on_the_streamer())
        why = partial(_why_a_later_round_fails, self, tracker, call)
        with explaining_errors(__name__, why, _ERRORS_OF_LATER_ROUNDS, is_certain=False):
            output = stock(self, input_ids, **call)

    length, returned_length = tracker.stopped_length(), sequences_in(output).shape[1]
    if length is None or length >= returned_length:
        return output
    if not cache.can_rewind(returned_length - length):
        # A shorter text would not match the cache, if the caller has that for a next turn.
        is_kept = not isinstance(output, Tensor) or getattr(cache_in(call), "_is_user_defined", False)
        return output if is_kept else output[:, :length]
    if returned_length == tracker.accepted_length:  # They differ if `synced_gpus` kept the loop running.
        cache.rewind(self, length, returned_length - length)
    return cut_output(self, output, input_ids.shape[1], length, tracker.accepted_length)


def _why_a_later_round_fails(model: Any, tracker: StopTracker, call: dict[str, Any]) -> str | None:
    """Beside a user's criterion, stock's wrong stop may have ended the call before that round."""
    if all(map(is_stocks_criterion, call["stopping_criteria"])):
        return None
    if not tracker.has_a_block() or _may_run_out_of_positions(model, call):
        return None
    return "some models and options fail in a second round of drafts; try with no assistant and no prompt lookup"


def _may_run_out_of_positions(model: Any, call: dict[str, Any]) -> bool:
    longest = getattr(call.get("generation_config"), "max_length", None) or 0
    return longest - 1 > (learned_position_count(model.config) or math.inf)


def _later_rounds_may_raise(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    """Whether the first round may be the only one that stock can complete."""
    config = call.get("generation_config")  # On 4.40, the loop gets none.
    if getattr(config, "prompt_lookup_num_tokens", None) and soft_prompt_length(model):
        return True
    skips_drafts = takes_one_token_at_a_time(model) and not model.config.is_encoder_decoder
    has_one_round = (
        skips_drafts or needs_a_picture_for_several_ids(model) or assistant_fails_in_round_two(input_ids, call)
    )
    if has_one_round and not _is_wholly_cached(input_ids, cache_in(call)):
        return getattr(config, "max_length", None) != input_ids.shape[1] + 1
    if _may_run_out_of_positions(model, call):
        return True
    if model.config.is_encoder_decoder:
        return False
    length = prompt_length(input_ids, call)
    if has_embeddings_beside_a_tuple_cache(call):
        return legacy_cached_length(cache_in(call)) >= length
    return cached_length(cache_in(call)) > length


def _has_a_fault_behind_a_users_stop(model: Any, input_ids: Tensor, call: dict[str, Any]) -> bool:
    sees_drafts = checks_drafts_for_a_stop() and not all(map(is_stocks_criterion, call["stopping_criteria"]))
    return sees_drafts and "generation_config" in call and loop_has_draft_fault(model, input_ids, call)


def _is_wholly_cached(input_ids: Tensor, cache: Any) -> bool:
    """Stock then raises in its first round. `reused-cache` may have taken the last token out by now."""
    return was_cropped(cache) or (cache is not None and cached_length(cache) == input_ids.shape[1])


def speculative_sampling(stock: Stock, /, **call: Any) -> Any:
    if (drafts := _draft_stops.get()) is None or not drafts.waiting:
        return stock(**call)
    return sample_and_then_ask(stock, call, drafts.ask_the_waiting)


def crop_cache(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (rewinder := _rewinder.get()) is not None:
        rewinder.before_crop(self, *args, *kwargs.values())
    return stock(self, *args, **kwargs)


def init_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> None:
    # Stock gives the assistant the main model's `MinLengthLogitsProcessor`, and then raises because it is there.
    if (
        call["generation_config"].min_length
        and (processors := call.get("logits_processor"))
        and not _is_standing_aside.get()
    ):
        hit(__name__)
        kept = (p for p in processors if type(p).__name__ != "MinLengthLogitsProcessor")
        call["logits_processor"] = type(processors)(kept)
    stock(self, **call)


def get_candidate_generator(stock: Stock, self: Any, /, **call: Any) -> Any:
    has_a_second_fault = has_draft_fault(
        self, call["input_ids"], call["model_kwargs"], call["generation_config"], call.get("assistant_model")
    )
    token = _is_standing_aside.set(has_a_second_fault)
    try:
        generator = stock(self, **call)
    finally:
        _is_standing_aside.reset(token)
    lacks_an_eos = getattr(generator, "eos_token_id", ()) is None  # Prompt lookup then raises at its first match.
    if has_a_second_fault and lacks_an_eos:
        # The error must stay. It gets an explanation, because stock's own wrong tokens may never have found a match.
        generator._explains_its_error = True
    if has_a_second_fault or not type(generator).__module__.startswith("transformers."):
        return generator
    hit(__name__)
    config = getattr(generator, "generation_config", None)
    if config is not None and config is not call["generation_config"]:
        # These options need the tokenizer or the source's ids, which the assistant does not get. Drafts are still
        # checked by the main model, so they can do without.
        config.stop_strings = None
        assistant = getattr(generator, "assistant_model", None)
        if getattr(getattr(assistant, "generation_config", None), "stop_strings", None):
            # This overrides the assistant's own config.
            getattr(generator, "assistant_kwargs", {})["stop_strings"] = None
        if self.config.is_encoder_decoder:
            config.encoder_repetition_penalty, config.encoder_no_repeat_ngram_size = 1.0, 0
    if lacks_an_eos:
        generator.eos_token_id = call["input_ids"].new_empty(0)
    if positions := learned_position_count(self.config):
        generator._last_position = max(positions, call["generation_config"].max_length or 0)
    return generator


def get_prompt_lookup_candidates(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    try:
        result = stock(self, input_ids, **call)
    except TypeError as error:
        if not hasattr(self, "_explains_its_error") or "isin()" not in str(error):
            raise
        hit(__name__)
        raise ValueError(
            "on this release, prompt lookup fails without an EOS, and would be wrong with this model, cache or "
            "prompt; leave out prompt_lookup_num_tokens"
        ) from error
    # A draft from prompt lookup may run past the model's last position embedding.
    longest = max(getattr(self, "_last_position", result[0].shape[1]), input_ids.shape[1])
    return result if result[0].shape[1] <= longest else (result[0][:, :longest], *result[1:])

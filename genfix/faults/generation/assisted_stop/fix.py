"""Assisted decoding accepts tokens in blocks, and asks its stopping criteria only at a block's end.

So it runs past a stop string or `max_new_tokens`, and a prompt that ends in EOS yields nothing. With
an assistant model, `stop_strings` raises. Upstream mended the length in 5.14.0 and EOS in 5.18.0.

The loop runs as stock runs it, with the same drafts and random draws. The patch asks the criteria
about every accepted token, and afterwards cuts off what came after the first stop.
"""

from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

from torch import Tensor

from genfix.faults.caches.filling import cache_in, gives_only_new_tokens, prompt_length
from genfix.faults.caches.media_faults import goes_wrong_on_its_media
from genfix.faults.generation.assisted_stop.held_stream import HeldStream
from genfix.faults.generation.assisted_stop.output import CacheRewinder, cut_output
from genfix.faults.generation.assisted_stop.stop_watch import StopWatch
from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.model_state import has_rotary_positions, soft_prompt_length
from genfix.faults.outputs import sequences_in
from genfix.faults.ownership import Stock, is_unwatched

_rewinder: ContextVar[CacheRewinder | None] = ContextVar("genfix_assisted_stop", default=None)
_drafts_go_wrong: ContextVar[bool] = ContextVar("genfix_unsound_drafts", default=False)


def decode(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    # Stock refuses a batch in its own words, and a list of someone's own class may combine its criteria otherwise.
    if input_ids.shape[0] != 1 or not type(call["stopping_criteria"]).__module__.startswith("transformers."):
        return stock(self, input_ids, **call)
    hit(__name__)
    cache = CacheRewinder(cache_in(call))
    stream = None if call.get("streamer") is None else HeldStream(call["streamer"])
    watch = StopWatch(input_ids.shape[1], stream, cache, bool(call.get("synced_gpus")))
    call["stopping_criteria"] = watch.listening_to(call["stopping_criteria"])
    with ExitStack() as stack:
        stack.callback(_rewinder.reset, _rewinder.set(cache))
        if stream is not None and is_unwatched(stock):
            call["streamer"] = stream
        elif stream is not None:
            stack.enter_context(stream.on_the_real_streamer())
        output = stock(self, input_ids, **call)

    length, returned_length = watch.stopped_length(), sequences_in(output).shape[1]
    if length is None or length >= returned_length:
        return output
    if returned_length == watch.accepted_length:  # Otherwise it has run on for the sake of other ranks.
        cache.rewind(self, length, returned_length - length)
    return cut_output(self, output, input_ids.shape[1], length, watch.accepted_length)


def crop_cache(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (rewinder := _rewinder.get()) is not None:
        rewinder.before_crop(self, *args, *kwargs.values())
    return stock(self, *args, **kwargs)


def init_drafter(stock: Stock, self: Any, /, **call: Any) -> None:
    # Stock hands the assistant the main model's minimum length twice, and then objects to it.
    if (
        call["generation_config"].min_length
        and (processors := call.get("logits_processor"))
        and not _drafts_go_wrong.get()
    ):
        hit(__name__)
        kept = (p for p in processors if type(p).__name__ != "MinLengthLogitsProcessor")
        call["logits_processor"] = type(processors)(kept)
    stock(self, **call)


def build_generator(stock: Stock, self: Any, /, **call: Any) -> Any:
    is_unsound = _has_a_second_fault(self, call)
    token = _drafts_go_wrong.set(is_unsound)
    try:
        generator = stock(self, **call)
    finally:
        _drafts_go_wrong.reset(token)
    if is_unsound or not type(generator).__module__.startswith("transformers."):
        return generator
    hit(__name__)
    config = getattr(generator, "generation_config", None)
    if config is not None and config is not call["generation_config"]:
        # The assistant gets neither the tokenizer nor the source's ids. Its drafts can do without both.
        config.stop_strings = None
        assistant = getattr(generator, "assistant_model", None)
        if getattr(getattr(assistant, "generation_config", None), "stop_strings", None):
            getattr(generator, "assistant_kwargs", {})["stop_strings"] = None  # or its own would take their place
        if self.config.is_encoder_decoder:
            config.encoder_repetition_penalty, config.encoder_no_repeat_ngram_size = 1.0, 0
    if getattr(generator, "eos_token_id", ()) is None:
        generator.eos_token_id = call["input_ids"].new_empty(0)  # Prompt lookup fails on a model without EOS.
    positions = getattr(self.config, "max_position_embeddings", None)
    if positions and not has_rotary_positions(self.config):
        generator._last_position = max(positions, call["generation_config"].max_length or 0)
    return generator


def _has_a_second_fault(model: Any, call: dict[str, Any]) -> bool:
    """Drafts need the whole prompt, as ids and with no soft prompt. Stock's errors must stand where they lack it."""
    input_ids, model_kwargs = call["input_ids"], call["model_kwargs"]
    if model.config.is_encoder_decoder:
        return False
    if gives_only_new_tokens(input_ids, model_kwargs, call["generation_config"]):
        return True
    # The cache leaves no new token. From 4.57, `reused-cache` has taken one back by now if it could.
    if isinstance(cache := cache_in(model_kwargs), tuple):
        cached = cache[0][0].shape[2] if cache else 0
    else:
        cached = int(cache.get_seq_length()) if hasattr(cache, "get_seq_length") and not is_before("4.57") else 0
    if cached >= max(prompt_length(input_ids, model_kwargs), 1):
        return True
    if model_kwargs.get("inputs_embeds") is not None and (
        input_ids.shape[1] or call.get("assistant_model") is not None
    ):
        return True
    return bool(soft_prompt_length(model)) or goes_wrong_on_its_media(
        model, input_ids, model_kwargs, call["generation_config"]
    )


def look_up_draft(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    result = stock(self, input_ids, **call)
    # A looked-up draft may pass the end of the model's table of positions.
    longest = max(getattr(self, "_last_position", result[0].shape[1]), input_ids.shape[1])
    return result if result[0].shape[1] <= longest else (result[0][:, :longest], *result[1:])

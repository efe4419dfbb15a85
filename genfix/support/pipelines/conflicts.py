"""Finds generation options that conflict in a pipeline's call, so that one that genfix brought in can be dropped."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from genfix.support.model_state import decoder_config_of, learned_position_count, needs_a_picture_for_several_ids
from genfix.support.pipelines.options import generation_option
from genfix.support.versions import is_before

_DRAFTS = ("assistant_model", "prompt_lookup_num_tokens", "assistant_early_exit")
_MODE = ("num_beams", "do_sample")


def names_in_conflict(pipeline: Any, model_inputs: Any, options: dict[str, Any], call_options: Any) -> Iterator[str]:
    """Yields each group of options that makes generate() raise, or that would overrule `call_options`.

    Within a group, the option that should give way first comes first.
    """
    option = partial(generation_option, pipeline, options)
    beams, returned, groups = (option(name) or 1 for name in ("num_beams", "num_return_sequences", "num_beam_groups"))
    is_sampled, temperature = option("do_sample"), option("temperature")
    rows, width = prompt_shape(pipeline, model_inputs)
    if is_sampled and isinstance(temperature, int | float) and temperature <= 0:
        yield from ("temperature", "do_sample")
    # On 4.55 to 4.57, a temperature of 0 ends the sampling.
    if returned > beams and (beams > 1 or not is_sampled or temperature == 0):
        yield from (*_MODE, "num_return_sequences")
    if options.get("streamer") is not None and rows * max(beams, returned) > 1:
        yield from ("streamer", "num_beams", "num_return_sequences")
    has_drafts = any(option(name) is not None for name in _DRAFTS)
    if has_drafts and beams > 1 and is_before("4.52"):  # Later releases ignore the drafts.
        yield from (*_DRAFTS, "num_beams")
    if has_drafts and beams == 1:
        if needs_a_picture_for_several_ids(pipeline.model):
            yield from _DRAFTS
        if rows * returned > 1:
            yield from (*_DRAFTS, "num_beams", "num_return_sequences")
        if option("cache_implementation") is not None or option("use_cache") is False:
            yield from (*_DRAFTS, "cache_implementation", "use_cache", "num_beams")
    if groups > 1 and (is_sampled or beams % groups):
        yield from (*_MODE, "diversity_penalty", "num_beam_groups")
    if (option("force_words_ids") or option("constraints")) and (is_sampled or beams == 1):
        yield from (*_MODE, "force_words_ids", "constraints")
    if any(options.get(name) is not None for name in ("past_key_values", "cache")):
        yield "cache_implementation"

    if 0 < (options.get("max_length") or 0) <= width:  # From 5.20, it beats the pipeline's default `max_new_tokens`.
        yield "max_length"
    new_tokens = option("max_new_tokens")
    longest = option("max_length") if new_tokens is None else width + new_tokens
    exceeds_positions = longest and longest > (learned_position_count(decoder_config_of(pipeline.model)) or longest)
    if longest and (longest <= width or longest < shortest_length(call_options, width) or exceeds_positions):
        yield from ("max_new_tokens", "max_length")


def prompt_shape(pipeline: Any, model_inputs: Any) -> tuple[int, int]:
    """The number of inputs, and the length of the decoder's prompt."""
    prompts = model_inputs.get("decoder_input_ids" if pipeline.model.config.is_encoder_decoder else "input_ids")
    rows = next((len(value) for value in model_inputs.values() if getattr(value, "ndim", 0) > 1), 1)
    return rows, int(prompts.shape[-1]) if hasattr(prompts, "shape") else 1


def shortest_length(options: Any, prompt_length: int) -> int:
    new_tokens = options.get("min_new_tokens")
    return int(options.get("min_length") or 0 if new_tokens is None else prompt_length + new_tokens)


def with_init_minimum(pipeline: Any, options: dict[str, Any]) -> dict[str, Any]:
    """The call's options, plus any minimum length that the user, and not the checkpoint, set on the pipeline."""
    of_model = {**vars(pipeline.model.generation_config), **task_parameters(pipeline)}
    init_params = {name: getattr(pipeline.generation_config, name, None) for name in ("min_length", "min_new_tokens")}
    return {name: value for name, value in init_params.items() if value != of_model.get(name)} | options


def task_parameters(pipeline: Any) -> dict[str, Any]:
    return (getattr(pipeline.model.config, "task_specific_params", None) or {}).get(pipeline.task) or {}

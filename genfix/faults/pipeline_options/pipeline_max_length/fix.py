"""`Pipeline.__init__` puts its default `max_new_tokens` into the generation config, as if the user had set it.

generate() then ignores any `max_length`. Where the user or the task gave one, the patch removes that default.
"""

import copy
from typing import Any

import torch
from torch import Tensor

from genfix.support.generation_config import is_explicit, mark_explicit, unmark
from genfix.support.hits import hit
from genfix.support.model_state import decoder_config_of, position_count
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.conflicts import (
    prompt_shape,
    shortest_length,
    task_parameters,
    with_init_minimum,
)
from genfix.support.pipelines.options import generation_option, pipelines_config_in_use
from genfix.support.pipelines.params import is_kind, options_in, with_options
from genfix.support.pipelines.targets import AUDIO, TEXT
from genfix.support.versions import is_before

_UNSET_LENGTHS = (None, 20)
# The pipeline's attribute for limits that the constructor got and that equal a default. It is plain data, so that the
# pipeline unpickles without genfix.
_GIVEN = "_given_limits"
# A mark on a config whose `max_new_tokens` was unmarked by the constructor. A later mark is then the user's assignment.
_WAS_THE_DEFAULT = "_had_the_default_limit"


def init_pipeline(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    defaults = {"max_length": _UNSET_LENGTHS[1], "max_new_tokens": _default_limit(self)}
    if is_kind(self, AUDIO):
        defaults["max_length"] = call.get("max_length")
    # The pipelines for pictures also take a limit inside `generate_kwargs`.
    nested = {"max_new_tokens": (call.get("generate_kwargs") or {}).get("max_new_tokens")}
    if given := [name for name, value in defaults.items() if value and value in (call.get(name), nested.get(name))]:
        setattr(self, _GIVEN, given)
    if (config := vars(self).get("generation_config")) is not None:
        unmark(config, "max_new_tokens")
        mark_explicit(config, _WAS_THE_DEFAULT)
        construction.record(__name__, self)


def _read_limit(config: Any) -> Any:
    try:
        return config.__dict__["max_new_tokens"]
    except KeyError:
        raise AttributeError(f"{type(config).__name__!r} object has no attribute 'max_new_tokens'") from None


def _assign_limit(config: Any, value: Any) -> None:
    config.__dict__["max_new_tokens"] = value
    if is_explicit(config, _WAS_THE_DEFAULT):
        mark_explicit(config, "max_new_tokens")


# It notes when a user assigns the limit that a pipeline has by default. Before 5.0, `explicit-config` does that.
max_new_tokens = property(_read_limit, _assign_limit, lambda config: config.__dict__.pop("max_new_tokens"))


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    options = options_in(self, params)
    if "max_new_tokens" in options or (config := pipelines_config_in_use(self, options)) is None:
        return stock(self, model_inputs, *args, **params)
    length = _given_length(self, config, options)
    if length is not None and _has_the_default_limit(self, config):
        if limits := _limits(self, model_inputs, options, length):
            hit(__name__)
            config = copy.copy(config)
            config.max_new_tokens = None
            params = _with_the_length_as_an_argument(
                self, with_options(self, params, generation_config=config, **limits)
            )
    elif length is not None and config.max_new_tokens is None and _is_given_for_audio(self, options):
        hit(__name__)
        params = _with_the_length_as_an_argument(self, with_options(self, params, max_length=length))
    return stock(self, model_inputs, *args, **params)


def misses(pipeline: Any) -> bool:
    """A limit that the constructor got and that equals a default can no longer be told from the default."""
    has_a_default = _default_limit(pipeline) is not None and vars(pipeline).get("generation_config") is not None
    return has_a_default and construction.was_made_without(__name__, pipeline)


def _default_limit(pipeline: Any) -> int | None:
    return getattr(getattr(pipeline, "_default_generation_config", None), "max_new_tokens", None)


def _given_length(pipeline: Any, config: Any, options: dict[str, Any]) -> int | None:
    length: int | None = options.get("max_length")
    if length is not None or "max_length" in vars(pipeline).get(_GIVEN, ()):
        return length or config.max_length
    if config.max_length in _UNSET_LENGTHS:
        return None
    # In text generation, the task's `max_length` is a setting for the Hub's widget, and counts the prompt.
    is_widget_setting = is_kind(pipeline, TEXT) and config.max_length == task_parameters(pipeline).get("max_length")
    return None if is_widget_setting else int(config.max_length)


def _has_the_default_limit(pipeline: Any, config: Any) -> bool:
    if config.max_new_tokens is None or config.max_new_tokens != _default_limit(pipeline):
        return False
    was_assigned = is_explicit(config, _WAS_THE_DEFAULT) and is_explicit(config, "max_new_tokens")
    was_given = "max_new_tokens" in vars(pipeline).get(_GIVEN, ()) or pipeline.model.generation_config.max_new_tokens
    return not (was_assigned or was_given or "max_new_tokens" in task_parameters(pipeline))


def _limits(pipeline: Any, model_inputs: Any, options: dict[str, Any], length: int) -> dict[str, Any]:
    """The options that end each row where it would end alone. It is empty if stock's default must stay."""
    prefix, (_, width) = options.get("prefix_length", 0), prompt_shape(pipeline, model_inputs)
    length, default_end = length + prefix, width + pipeline.generation_config.max_new_tokens
    positions = position_count(decoder_config_of(pipeline.model)) or length + width
    mask: Any = None if pipeline.model.config.is_encoder_decoder else model_inputs.get("attention_mask")
    prompts = mask.sum(dim=1).tolist() if getattr(mask, "shape", ())[1:] == (width,) else [width]
    # A prompt that leaves no room keeps the default.
    ends = [
        min(length + width - prompt, max(positions, length)) if prompt < length else default_end for prompt in prompts
    ]
    user_options = options if options.get("max_length") else with_init_minimum(pipeline, options)
    if prefix and options.get("min_length"):  # Stock adds the prefix to it too.
        user_options = {**user_options, "min_length": options["min_length"] + prefix}
    # The call's `min_length` counts even where the constructor's `min_new_tokens` beats it in generate().
    overruled = 0 if "min_new_tokens" in options or not options.get("min_length") else user_options["min_length"]
    shortest = max(shortest_length(user_options, width), overruled)
    if min(prompts) >= length or length > max(positions, default_end) or min(ends) < shortest:
        return {}
    limits: dict[str, Any] = {"max_length": max(ends) - prefix}
    if len(set(ends)) > 1:
        from transformers import StoppingCriteriaList

        criterion = _EndOfEachRow(ends, mask.device, generation_option(pipeline, options, "pad_token_id") is not None)
        limits["stopping_criteria"] = StoppingCriteriaList([*(options.get("stopping_criteria") or ()), criterion])
    return limits


def _is_given_for_audio(pipeline: Any, options: dict[str, Any]) -> bool:
    is_given = "max_length" in options or "max_length" in vars(pipeline).get(_GIVEN, ())
    return is_given and is_kind(pipeline, AUDIO) and not is_before("5.0")


def _with_the_length_as_an_argument(pipeline: Any, params: dict[str, Any]) -> dict[str, Any]:
    """Some releases move `generate_kwargs` into the config, where MusicGen adds its start token to `max_length`."""
    if not is_kind(pipeline, AUDIO):
        return params
    length = params["generate_kwargs"]["max_length"]
    return {**params, "forward_params": {**(params.get("forward_params") or {}), "max_length": length}}


class _EndOfEachRow:
    """A stopping criterion with a length for each row, because `max_length` would count a row's padding."""

    def __init__(self, ends: list[int], device: torch.device, can_pad: bool) -> None:
        self._ends = torch.tensor(ends, device=device)
        if can_pad:
            self.eos_token_id = ()  # Stock pads finished rows only if a criterion has this attribute.

    def __call__(self, input_ids: Tensor, scores: Any, **_: Any) -> Tensor:
        has_ended = self._ends.to(input_ids.device) <= input_ids.shape[1]
        return has_ended[:, None].expand(-1, len(input_ids) // len(has_ended)).flatten()

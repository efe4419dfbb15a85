"""The pipeline hands its default `max_new_tokens` to generate() as if the user had chosen it (upstream report 40751).

The trigger is that default beside a `max_length` that somebody gave. Upstream mended it in 5.20.0.
"""

import copy
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import options_in, with_options

_UNSET_LENGTHS = (None, 20)
# Which of the constructor's limits look like defaults. It is plain data, so that the pickle needs no genfix.
_GIVEN = "_given_limits"


def init_pipeline(stock: Stock, self: Any, /, **call: Any) -> None:
    stock(self, **call)
    defaults = {"max_length": _UNSET_LENGTHS[1], "max_new_tokens": _default_limit(self)}
    if given := [name for name, value in defaults.items() if value is not None and call.get(name) == value]:
        setattr(self, _GIVEN, given)


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    options, config = options_in(self, params), vars(self).get("generation_config")
    if "max_new_tokens" not in options and "generation_config" not in options and config is not None:
        length = _beaten_length(self, config, options)
        if length is not None and _prompt_length(self, model_inputs) < length + options.get("prefix_length", 0):
            hit(__name__)
            config = copy.copy(config)
            config.max_new_tokens = None
            params = with_options(self, params, generation_config=config, max_length=length)
    return stock(self, model_inputs, *args, **params)


def _default_limit(pipeline: Any) -> int | None:
    return getattr(getattr(pipeline, "_default_generation_config", None), "max_new_tokens", None)


def _beaten_length(pipeline: Any, config: Any, options: dict[str, Any]) -> int | None:
    given = vars(pipeline).get(_GIVEN, ())
    length: int | None = options.get("max_length")
    if length is None and (config.max_length not in _UNSET_LENGTHS or "max_length" in given):
        length = config.max_length
    if length is None or config.max_new_tokens is None or config.max_new_tokens != _default_limit(pipeline):
        return None
    return None if "max_new_tokens" in given or pipeline.model.generation_config.max_new_tokens else length


def _prompt_length(pipeline: Any, model_inputs: Any) -> int:
    prompts = model_inputs.get("decoder_input_ids" if pipeline.model.config.is_encoder_decoder else "input_ids")
    return int(prompts.shape[-1]) if hasattr(prompts, "shape") else 1

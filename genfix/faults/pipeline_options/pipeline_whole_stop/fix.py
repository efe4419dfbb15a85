"""The text-to-text and image-text pipelines' `_sanitize_parameters` makes `stop_sequence`'s first token the EOS.

The patch matches the whole string instead, and restores the real EOS.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction, model_calls
from genfix.support.pipelines.model_calls import intercept_model_calls
from genfix.support.pipelines.params import is_kind, is_torch, options_in
from genfix.support.pipelines.stop_rules import StopRules
from genfix.support.pipelines.stop_sequence import (
    may_have_lost_its_stop,
    sanitize_stop_sequence,
    stop_of_call,
    with_users_eos,
)
from genfix.support.pipelines.targets import IMAGE_TEXT, TEXT_TO_TEXT

MODEL = model_calls.MODEL


def init_pipeline(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> None:
    construction.run_constructor(__name__, stock, self, args, kwargs)


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if options.get("stop_sequence") is None or not is_torch(self):
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_stop_sequence(stock, self, args, options, max_eos_tokens=1)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if (stop := stop_of_call(self, options_in(self, params).get("eos_token_id"))) is None:
        return stock(self, model_inputs, **params)
    hit(__name__)

    def generate_to_the_stop(generate: Stock, /, **options: Any) -> Any:
        options = with_users_eos(options, stop)
        if not stop["encoded"]:
            return generate(**options)
        prompts = options["input_ids" if "input_ids" in options else "decoder_input_ids"]
        rules = StopRules(self, stop["encoded"], options, prompts)
        output = generate(**rules.added_to(options))
        return rules.trimmed(output[None])[0] if isinstance(output, Tensor) else output

    return intercept_model_calls(generate_to_the_stop, stock, self, model_inputs, params)


def misses(pipeline: Any) -> bool:
    return is_kind(pipeline, TEXT_TO_TEXT, IMAGE_TEXT) and may_have_lost_its_stop(__name__, pipeline)

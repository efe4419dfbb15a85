"""`TextGenerationPipeline._sanitize_parameters` encodes `stop_sequence` and passes its tokens as `eos_token_id`.

So any one of those tokens stops the text, and the real EOS no longer does. The patch matches the string instead.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import construction
from genfix.support.pipelines.params import is_kind, is_torch
from genfix.support.pipelines.stop_rules import StopRules
from genfix.support.pipelines.stop_sequence import (
    may_have_lost_its_stop,
    sanitize_stop_sequence,
    stop_of_call,
    with_users_eos,
)
from genfix.support.pipelines.targets import TEXT


def init_pipeline(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> None:
    construction.run_constructor(__name__, stock, self, args, kwargs)


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if options.get("stop_sequence") is None or not is_torch(self):
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_stop_sequence(stock, self, args, options)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **options: Any) -> Any:
    if (stop := stop_of_call(self, options.get("eos_token_id"))) is None:
        return stock(self, model_inputs, **options)
    hit(__name__)
    options = with_users_eos(options, stop)
    if not stop["encoded"]:
        return stock(self, model_inputs, **options)
    rules = StopRules(self, stop["encoded"], options, model_inputs["input_ids"])
    outputs = stock(self, model_inputs, **rules.added_to(options))
    outputs["generated_sequence"] = rules.trimmed(outputs["generated_sequence"])
    return outputs


def misses(pipeline: Any) -> bool:
    return is_kind(pipeline, TEXT) and may_have_lost_its_stop(__name__, pipeline)

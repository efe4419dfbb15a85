"""The pipeline turns `stop_sequence` into `eos_token_id`: any one of its tokens stops, and EOS no longer does.

Upstream mended it in 5.20.0, where it is a stop string.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import is_torch
from genfix.faults.text.pipeline_stop_sequence.stop_rules import StopRules
from genfix.faults.text.pipeline_stop_sequence.stops import sanitize_stop, stop_of_call, with_the_users_eos


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if options.get("stop_sequence") is None or not is_torch(self):
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_stop(stock, self, args, options)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **options: Any) -> Any:
    if (stop := stop_of_call(self, options.get("eos_token_id"))) is None:
        return stock(self, model_inputs, **options)
    hit(__name__)
    options = with_the_users_eos(options, stop)
    if not stop["encoded"]:
        return stock(self, model_inputs, **options)
    rules = StopRules(self, stop["encoded"], options, model_inputs["input_ids"])
    outputs = stock(self, model_inputs, **rules.added_to(options))
    outputs["generated_sequence"] = rules.trimmed(outputs["generated_sequence"])
    return outputs

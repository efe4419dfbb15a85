"""These pipelines turn the first token of `stop_sequence` into `eos_token_id` (upstream report 47032).

The trigger is that option. Upstream mended it in 5.15.0.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import is_torch, options_in
from genfix.faults.text.pipeline_stop_sequence.stop_rules import StopRules
from genfix.faults.text.pipeline_stop_sequence.stops import sanitize_stop, stop_of_call, with_the_users_eos

MODEL = stand_in.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if options.get("stop_sequence") is None or not is_torch(self):
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_stop(stock, self, args, options, most=1)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if (stop := stop_of_call(self, options_in(self, params).get("eos_token_id"))) is None:
        return stock(self, model_inputs, **params)
    hit(__name__)

    def generate_to_the_stop(generate: Stock, /, **options: Any) -> Any:
        options = with_the_users_eos(options, stop)
        if not stop["encoded"]:
            return generate(**options)
        prompts = options["input_ids" if "input_ids" in options else "decoder_input_ids"]
        rules = StopRules(self, stop["encoded"], options, prompts)
        output = generate(**rules.added_to(options))
        return rules.trimmed(output[None])[0] if isinstance(output, Tensor) else output

    return stand_in.forward_with(generate_to_the_stop, stock, self, model_inputs, params)

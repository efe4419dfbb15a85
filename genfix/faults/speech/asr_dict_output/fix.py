"""The pipeline takes what generate() returns for a tensor (upstream report 22164).

The trigger is `return_dict_in_generate` with no word times, for which stock expects a dict. Upstream mended it in
5.7.0.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.options import truthy_option

MODEL = stand_in.MODEL


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    is_generated = self.type.startswith("seq2seq") and params.get("return_timestamps") != "word"
    if not is_generated or not truthy_option(self, params, "return_dict_in_generate"):
        return stock(self, model_inputs, **params)
    hit(__name__)
    return stand_in.forward_with(_sequences_only, stock, self, model_inputs, params)


def _sequences_only(generate: Stock, /, *args: Any, **options: Any) -> Any:
    output = generate(*args, **options)
    return output["sequences"] if isinstance(output, dict) else output

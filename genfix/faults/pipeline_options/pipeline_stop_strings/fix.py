"""The pipelines do not pass their tokenizer to generate(), which needs it for `stop_strings` (upstream report 34571).

The trigger is a stop string and no tokenizer. Upstream has no fix.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.calls import is_torch, options_in, tokenizer_of, with_options
from genfix.faults.pipeline.options import truthy_option


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    options = options_in(self, params)
    if truthy_option(self, options, "stop_strings") and options.get("tokenizer") is None and is_torch(self):
        hit(__name__)
        params = with_options(self, params, tokenizer=tokenizer_of(self))
    return stock(self, model_inputs, *args, **params)

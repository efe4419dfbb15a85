"""A pipeline's `_forward` does not pass the tokenizer that generate() needs for `stop_strings`."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.options import truthy_option
from genfix.support.pipelines.params import is_torch, options_in, tokenizer_of, with_options


def forward(stock: Stock, self: Any, /, model_inputs: Any, *args: Any, **params: Any) -> Any:
    options = options_in(self, params)
    if truthy_option(self, options, "stop_strings") and options.get("tokenizer") is None and is_torch(self):
        hit(__name__)
        params = with_options(self, params, tokenizer=tokenizer_of(self))
    return stock(self, model_inputs, *args, **params)

"""`_prepare_model_inputs` takes the key `inputs_embeds` for a prompt of embeddings, even if its value is None."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_model_inputs(stock: Stock, self: Any, /, **call: Any) -> Any:
    model_kwargs = call.get("model_kwargs") or {}
    if model_kwargs.get("inputs_embeds", ...) is None:
        hit(__name__)
        call["model_kwargs"] = {name: value for name, value in model_kwargs.items() if name != "inputs_embeds"}
    return stock(self, **call)

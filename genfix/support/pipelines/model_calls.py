"""Intercepts the call that a pipeline's `_forward` makes to its model. No method lies between the two to be wrapped."""

from functools import partial
from typing import Any

from genfix.support.ownership import Stock
from genfix.support.proxies import ContextLocalAttribute, ModelProxy

MODEL = ContextLocalAttribute("model", reader="_forward")


def intercept_model_calls(step: Stock, stock: Stock, pipeline: Any, model_inputs: Any, params: dict[str, Any]) -> Any:
    """Runs stock's `_forward`. Its call of `model.generate(...)` or `model(...)` becomes `step(that function, ...)`."""
    model = MODEL.current_value(pipeline)

    def generate(*args: Any, **kwargs: Any) -> Any:
        return step(model.generate, *args, **kwargs)

    with MODEL.overridden(pipeline, ModelProxy(model, partial(step, model), generate=generate)):
        return stock(pipeline, model_inputs, **params)

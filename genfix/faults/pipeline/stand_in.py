"""Comes between a pipeline's `_forward` and its model, which it calls with no step to wrap."""

from functools import partial
from typing import Any

from genfix.faults.ownership import Stock
from genfix.faults.views import Lendable, StandIn

MODEL = Lendable("model", reader="_forward")


def forward_with(step: Stock, stock: Stock, pipeline: Any, model_inputs: Any, params: dict[str, Any]) -> Any:
    """Runs stock's `_forward`, whose call of `generate`, or of the model, becomes `step(that function, ...)`."""
    model = MODEL.seen_by_the_reader(pipeline)

    def generate(*args: Any, **kwargs: Any) -> Any:
        return step(model.generate, *args, **kwargs)

    with MODEL.lend(pipeline, StandIn(model, partial(step, model), generate=generate)):
        return stock(pipeline, model_inputs, **params)

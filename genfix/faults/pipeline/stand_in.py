"""Comes between a pipeline's `_forward` and its model, which it calls with no step to wrap."""

from typing import Any

from genfix.faults.ownership import Stock
from genfix.faults.views import Lendable

MODEL = Lendable("model", reader="_forward")


def forward_with(step: Stock, stock: Stock, pipeline: Any, model_inputs: Any, params: dict[str, Any]) -> Any:
    """Runs stock's `_forward`, whose call of `generate`, or of the model, becomes `step(that function, ...)`."""
    with MODEL.lend(pipeline, _StandIn(MODEL.seen_by_the_reader(pipeline), step)):
        return stock(pipeline, model_inputs, **params)


class _StandIn:
    """What stock's `_forward`, and nobody else, gets for the model."""

    def __init__(self, model: Any, step: Stock) -> None:
        self._model = model
        self._step = step

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._step(self._model, *args, **kwargs)

    def generate(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._step(self._model.generate, *args, **kwargs)

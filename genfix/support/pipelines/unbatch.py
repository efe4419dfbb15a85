"""Splits a batch's outputs by input, in place of stock's iterator.

It works between `forward` and `postprocess`, so that a subclass's methods see what they see without batching.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from genfix.support.ownership import Stock
from genfix.support.pipelines.groups import rows_of_input
from genfix.support.proxies import PicklableWrapper, shallow_replace

Splitter = Callable[[Stock, Any, dict[str, Any]], list[Any]]  # It runs `forward`, and returns each input's outputs.
_BY_INPUT_KEY = "genfix_by_input"


def split_evenly(forward: Stock, inputs: Any, params: dict[str, Any]) -> list[Any]:
    rows = (inputs.get("input_ids"), *inputs.values())
    count = next(len(value) for value in rows if isinstance(value, Tensor | list))
    outputs = forward(inputs, **params)
    return [outputs] if count == 1 else [rows_of_input(outputs, index, count) for index in range(count)]


def unbatch_results(results: Any, splitter: Splitter = split_evenly) -> None:
    """`results` is what `get_iterator` returned."""
    batches: Any = getattr(results, "loader", None)
    if getattr(batches, "loader_batch_size", None) is not None and not isinstance(batches.infer, _Forward):
        forward = batches.infer.function if isinstance(batches.infer, PicklableWrapper) else batches.infer
        batches.infer = shallow_replace(_Forward(forward), splitter=splitter)


@dataclass
class _OneInput:
    """One input's outputs. Stock's iterator passes an unknown class through unchanged."""

    outputs: Any


class _Batch(dict[str, Any]):
    """Stock's iterator makes each item as `type(batch)({key: value[index]})`. That gives the input's own outputs."""

    def __new__(cls, content: Any = ()) -> Any:
        value = dict(content).get(_BY_INPUT_KEY)
        return value.outputs if isinstance(value, _OneInput) else super().__new__(cls)


class _Forward(PicklableWrapper):
    splitter: Splitter

    def __call__(self, inputs: Any, /, **params: Any) -> Any:
        return _Batch({_BY_INPUT_KEY: list(map(_OneInput, self.splitter(self.function, inputs, params)))})

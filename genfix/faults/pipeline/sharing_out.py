"""Takes over from stock's iterator in splitting a batch's outputs.

It works between `forward` and `postprocess`, so that a subclass's stages see what they see without batching.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from genfix.faults.ownership import Stock
from genfix.faults.pipeline.groups import share_of
from genfix.faults.views import Detour, altered

Splitting = Callable[[Stock, Any, dict[str, Any]], list[Any]]  # runs `forward`, and gives each input's outputs
_SHARES = "genfix_shares"


def evenly(forward: Stock, inputs: Any, params: dict[str, Any]) -> list[Any]:
    rows = (inputs.get("input_ids"), *inputs.values())
    count = next(len(value) for value in rows if isinstance(value, Tensor | list))
    outputs = forward(inputs, **params)
    return [outputs] if count == 1 else [share_of(outputs, index, count) for index in range(count)]


def share_out(results: Any, splitting: Splitting = evenly) -> None:
    """`results` is what `get_iterator` returned."""
    batches: Any = getattr(results, "loader", None)
    if getattr(batches, "loader_batch_size", None) is not None and not isinstance(batches.infer, _Forward):
        forward = batches.infer.function if isinstance(batches.infer, Detour) else batches.infer
        batches.infer, results.infer = altered(_Forward(forward), splitting=splitting), _Postprocess(results.infer)


@dataclass
class _Share:
    """Stock's iterator passes it on whole."""

    outputs: Any


class _Forward(Detour):
    splitting: Splitting

    def __call__(self, inputs: Any, /, **params: Any) -> Any:
        return {_SHARES: list(map(_Share, self.splitting(self.function, inputs, params)))}


class _Postprocess(Detour):
    def __call__(self, item: Any, /, **params: Any) -> Any:
        return self.function(item[_SHARES].outputs, **params)

"""The speech pipeline's `preprocess` pops `num_frames`, which `WhisperFeatureExtractor` no longer returns.

The value is never used, so the patch adds None.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.capture import is_whisper

_is_in_preprocess: ContextVar[bool] = ContextVar("genfix_num_frames", default=False)


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    items = stock(self, inputs, **params)
    return _in_preprocess(items) if is_whisper(self) and not params.get("chunk_length_s") else items


def extract(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    features = stock(self, *args, **options)
    if options.get("return_token_timestamps") and _is_in_preprocess.get():
        hit(__name__)
        features["num_frames"] = None
    return features


def _in_preprocess(items: Iterator[Any]) -> Iterator[Any]:
    token = _is_in_preprocess.set(True)
    try:
        whole = list(items)  # Without chunks, stock yields one item.
    finally:
        _is_in_preprocess.reset(token)
    yield from whole

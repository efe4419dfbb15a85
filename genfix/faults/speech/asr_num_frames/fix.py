"""The pipeline takes `num_frames` from the feature extractor, which no longer gives it, and then never uses it.

The trigger is the pipeline's request for it. Upstream mended it in 5.1.0.
"""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.speech.overhearing import is_whisper

_is_the_pipelines: ContextVar[bool] = ContextVar("genfix_num_frames", default=False)


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    items = stock(self, inputs, **params)
    return _marked(items) if is_whisper(self) and not params.get("chunk_length_s") else items


def extract(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    features = stock(self, *args, **options)
    if options.get("return_token_timestamps") and _is_the_pipelines.get():
        hit(__name__)
        features["num_frames"] = None
    return features


def _marked(items: Iterator[Any]) -> Iterator[Any]:
    token = _is_the_pipelines.set(True)
    try:
        whole = list(items)  # There is one.
    finally:
        _is_the_pipelines.reset(token)
    yield from whole

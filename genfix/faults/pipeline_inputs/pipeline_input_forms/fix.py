"""Only a pipeline's `__call__` recognises a chat, and only in a list or tuple. `preprocess` gets the others unwrapped.

The patch wraps those in `Chat`, and converts the containers that `__call__` would take for a single input.
"""

import re
import sys
from collections.abc import Iterator
from types import GeneratorType
from typing import Any

from torch.utils.data import Dataset

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.params import is_kind
from genfix.support.pipelines.targets import MULTIMODAL_CHATS, TEXT
from genfix.support.versions import is_before


def preprocess_text(stock: Stock, self: Any, /, prompt_text: Any, *args: Any, **params: Any) -> Any:
    return stock(self, _as_chat(self, prompt_text), *args, **params)


def preprocess(stock: Stock, self: Any, /, inputs: Any = None, *args: Any, **params: Any) -> Any:
    return stock(self, _as_chat(self, inputs), *args, **params)


def call_text(stock: Stock, self: Any, /, text_inputs: Any, **options: Any) -> Any:
    is_a_tuple = isinstance(text_inputs, tuple) and text_inputs and isinstance(text_inputs[0], str)
    if not (is_a_tuple or (isinstance(text_inputs, Iterator) and not isinstance(text_inputs, GeneratorType | Dataset))):
        return stock(self, text_inputs, **options)
    if not _uses_stock_preprocessing(self):
        try:
            return stock(self, text_inputs, **options)
        except (AttributeError, TypeError) as error:
            # An error that names the container's type shows that it was taken for a text.
            if not re.search(rf"""['".]{type(text_inputs).__name__}['"]""", str(error)):
                raise
    hit(__name__)
    return stock(self, list(text_inputs) if is_a_tuple else (item for item in text_inputs), **options)


def call_image_text(stock: Stock, self: Any, /, **call: Any) -> Any:
    from transformers.pipelines.pt_utils import KeyDataset

    given = [name for name in ("images", "text") if call.get(name) is not None]
    inputs: Any = call[given[0]] if len(given) == 1 else ()
    if not isinstance(inputs, list | tuple | KeyDataset) or not len(inputs) or not isinstance(inputs[0], dict):
        return stock(self, **call)
    if "role" in inputs[0]:
        if given == ["images"] and is_before("4.52"):  # Each message would count as an input.
            hit(__name__)
            call |= {"images": None, "text": inputs}
        return stock(self, **call)
    if given == ["images"] and type(inputs) is list and is_before("4.50"):
        return stock(self, **call)
    hit(__name__)
    results = stock(self, **{**call, given[0]: (inputs[index] for index in range(len(inputs)))})
    return results if isinstance(inputs, KeyDataset) else list(results)


def _uses_stock_preprocessing(pipeline: Any) -> bool:
    """A subclass's own `preprocess` may take a tuple, or an iterator such as an open file, for one input."""
    stages = (pipeline.run_single, pipeline.preprocess)
    return all(getattr(stage, "__module__", "").startswith("transformers.pipelines.") for stage in stages)


def _as_chat(pipeline: Any, item: Any) -> Any:
    messages = getattr(item, "messages", item)  # Any-to-any does not accept the `Chat` of its base class.
    if not (
        isinstance(messages, list | tuple) and messages and isinstance(messages[0], dict) and "role" in messages[0]
    ):
        return item
    kind = next(kind for kind in (TEXT, *MULTIMODAL_CHATS) if is_kind(pipeline, kind))
    if isinstance(item, chat_class := sys.modules[kind.module].Chat):
        return item
    hit(__name__)
    return chat_class(messages, None) if kind is not TEXT and is_before("5.0") else chat_class(messages)

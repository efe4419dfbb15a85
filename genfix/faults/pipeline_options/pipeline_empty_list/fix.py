"""A pipeline looks at its first input to tell a chat from a list of prompts.

The trigger is the error of that look. Upstream has no fix.
"""

import traceback
from collections.abc import Iterator, Sized
from types import FrameType
from typing import Any

from torch.utils.data import Dataset

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

_INPUTS = ("inputs", "text_inputs", "text", "images")


def call(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock(self, *args, **kwargs)
    except (IndexError, StopIteration) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        is_the_look = frame.f_code.co_name in ("__call__", "_is_chat") and _is_a_pipelines(frame)
        inputs = args[0] if args else next((kwargs[name] for name in _INPUTS if kwargs.get(name) is not None), None)
        is_empty = isinstance(inputs, list | tuple | Dataset) and isinstance(inputs, Sized) and not len(inputs)
        if not (is_empty or (is_the_look and isinstance(inputs, Iterator))):
            raise
    hit(__name__)
    return []


def _is_a_pipelines(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith("transformers.pipelines."))

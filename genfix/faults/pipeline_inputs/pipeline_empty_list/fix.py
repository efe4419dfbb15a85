"""A pipeline's `__call__` reads `inputs[0]` to tell a chat from a list of prompts.

The patch applies when that raises and there are no inputs.
"""

import traceback
from collections.abc import Iterator, Sized
from types import FrameType
from typing import Any

from torch.utils.data import Dataset

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_INPUTS = ("inputs", "text_inputs", "text", "images", "videos", "audio")


def call(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock(self, *args, **kwargs)
    except (IndexError, StopIteration) as error:
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        failed_on_first_input = frame.f_code.co_name in ("__call__", "_is_chat") and _is_pipeline_code(frame)
        given = [inputs for inputs in (*args, *map(kwargs.get, _INPUTS)) if inputs is not None]
        # An empty list of pictures beside a text is one input.
        if not given or not all(
            _is_empty(inputs) or (failed_on_first_input and isinstance(inputs, Iterator)) for inputs in given
        ):
            raise
    hit(__name__)
    return []


def _is_empty(inputs: Any) -> bool:
    return isinstance(inputs, list | tuple | Dataset) and isinstance(inputs, Sized) and not len(inputs)


def _is_pipeline_code(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith("transformers.pipelines."))

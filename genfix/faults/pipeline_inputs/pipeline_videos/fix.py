"""`AnyToAnyPipeline.__call__` stores its `videos` under the key `video`, and `preprocess` passes the keys on as they
are.
"""

import inspect
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any = None, **params: Any) -> Any:
    if isinstance(inputs, dict) and inputs.get("video") is not None and "videos" not in inputs:
        takes = inspect.signature(self.processor.__call__).parameters
        if "videos" in takes and "video" not in takes:
            hit(__name__)
            inputs = {"videos" if name == "video" else name: value for name, value in inputs.items()}
    return stock(self, inputs, **params)

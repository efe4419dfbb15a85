"""`TextToAudioPipeline.preprocess` calls `BatchEncoding.to(dtype=...)`, which takes no `dtype`.

Tokens need no cast, so the patch returns them as they are.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def batch_encoding_to(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args or kwargs.keys() != {"dtype"}:
        return stock(self, *args, **kwargs)
    hit(__name__)
    return self

"""`EncoderDecoderCache` inherits `activate_past_recording`, which reads `self.layers`, but it has no layers.

When stock raises that `AttributeError`, the patch calls the method on the self-attention cache.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def activate_past_recording(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock(self, *args, **kwargs)
    except AttributeError as error:
        if error.name != "layers":
            raise
    hit(__name__)
    # Only the self-attention cache is cropped after a rejected draft.
    return self.self_attention_cache.activate_past_recording(*args, **kwargs)

"""Before it drafts, the loop tells the cache's layers to keep their past. An encoder-decoder's cache has no layers.

The trigger is stock's error for that. Upstream mended it in 5.14.1.
"""

from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def prepare_for_drafts(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    try:
        return stock(self, *args, **kwargs)
    except AttributeError as error:
        if error.name != "layers":
            raise
    hit(__name__)
    # A rejected draft is taken out of the decoder's half alone.
    return self.self_attention_cache.activate_past_recording(*args, **kwargs)

"""`_prepare_cache_for_generation` changes `cache_config`, which is the caller's own dict if it came as an argument."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_cache(stock: Stock, self: Any, /, **call: Any) -> Any:
    config = call["generation_config"]
    if config.cache_implementation == "quantized" and type(config.cache_config) is dict:
        hit(__name__)
        config.cache_config = dict(config.cache_config)  # The config is this call's own copy.
    return stock(self, **call)

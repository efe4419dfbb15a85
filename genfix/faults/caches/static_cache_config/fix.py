"""`GenerationConfig.__init__` makes an empty `StaticCacheConfig`, which raises. Only export needs one."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def init_config(stock: Stock, self: Any, /, **options: Any) -> None:
    if options.get("cache_implementation") != "static" or options.get("cache_config") is not None:
        stock(self, **options)
        return
    hit(__name__)
    stock(self, **{**options, "cache_implementation": None})
    self.cache_implementation = "static"

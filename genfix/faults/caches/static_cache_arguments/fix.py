"""Each cache of fixed size hands its positional arguments to `Cache.__init__`, whose own come in another order.

The patch passes them as keywords.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_ORDER = ("config", "max_batch_size", "max_cache_len", "device", "dtype", "layer_device_map")


def init_cache(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if not args or not _has_one_reading(args, options):
        return stock(self, *args, **options)
    hit(__name__)
    return stock(self, **dict(zip(_ORDER, args, strict=False)), **options)


def init_hybrid_cache(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    """It takes its config by position on stock too."""
    return stock(self, *args, **options) if len(args) < 2 else init_cache(stock, self, *args, **options)


def _has_one_reading(args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    if len(args) > len(_ORDER) or options.keys() & _ORDER[: len(args)]:
        return False
    if len(args) == len(_ORDER):  # In this place, the offloaded subclasses used to take their `offload_device`.
        return isinstance(args[-1], dict | None)
    # From 4.56, the length comes second, and a flag third.
    if len(args) == 2:
        return "max_cache_len" in options
    return len(args) == 1 or not isinstance(args[2], bool)

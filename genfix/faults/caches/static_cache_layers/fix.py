"""`StaticCache.__init__` drops the shared layers with `[: -num_kv_shared_layers]`, which for 0 drops them all."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.proxies import shallow_replace


def init_cache(stock: Stock, self: Any, /, config: Any, **call: Any) -> None:
    text = getattr(config, "text_config", config)
    if getattr(text, "num_kv_shared_layers", None) == 0:
        hit(__name__)
        config = shallow_replace(text, num_kv_shared_layers=-text.num_hidden_layers)  # The slice then keeps them all.
    stock(self, config, **call)

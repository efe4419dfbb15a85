"""generate() gives Gemma 3 a `HybridCache`, and then refuses prompt lookup, as that cache cannot give a draft back.

Drafts change only the speed, so the patch decodes without them.
"""

from typing import Any

from genfix.support.cache.cache_state import cache_in
from genfix.support.hits import hit
from genfix.support.model_state import text_config_of
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.ownership import Stock
from genfix.support.versions import is_before


def prepare_config(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    config, model_kwargs = stock(self, *args, **kwargs)
    if config.prompt_lookup_num_tokens and config.num_beams == 1 and placeholder_ids(self):
        # From 4.51.1, generate() falls back on the kind of cache that the model's own config names.
        fallback = None if is_before("4.51.1") else getattr(text_config_of(self), "cache_implementation", None)
        if (config.cache_implementation or fallback) == "hybrid" and cache_in(model_kwargs) is None:
            hit(__name__)
            config.prompt_lookup_num_tokens = None  # Stock has made this copy for the call.
    return config, model_kwargs

"""`_validate_generation_mode` refuses prompt lookup on a model with a recurrent state, which cannot give a draft back.

Drafts change only the speed, so the patch lets a model that sees or hears, such as Qwen3.5, decode without them.
"""

from typing import Any

from genfix.support.cache.cache_state import cache_in, cached_length
from genfix.support.hits import hit
from genfix.support.multimodal.inputs import placeholder_ids
from genfix.support.ownership import Stock


def prepare_config(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    config, model_kwargs = stock(self, *args, **kwargs)
    if (
        config.prompt_lookup_num_tokens
        and getattr(self, "_is_stateful", False)
        and (config.num_beams or 1) == 1
        and placeholder_ids(self)
        and not cached_length(cache_in(model_kwargs))  # The offsets of its pictures may be lost, which would be silent.
    ):
        hit(__name__)
        config.prompt_lookup_num_tokens = None  # Stock has made this copy for the call.
    return config, model_kwargs

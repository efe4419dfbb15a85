"""`_prepare_cache_for_generation` counts an encoder-decoder's layers by `num_hidden_layers`, which is the encoder's."""

import copy
from typing import Any

from genfix.support.cache.cache_state import cache_in
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_cache(stock: Stock, self: Any, /, **call: Any) -> Any:
    if not self.config.is_encoder_decoder or cache_in(call["model_kwargs"]) is not None:
        return stock(self, **call)
    if getattr(call["generation_config"], "prefill_chunk_size", None):  # Chunks would cut the source's mask in silence.
        return stock(self, **call)
    result, cache = stock(self, **call), cache_in(call["model_kwargs"])
    count = getattr(self.config, "num_decoder_layers", None) or getattr(self.config, "decoder_layers", None)
    if isinstance(count, int) and type(cache).__name__ == "EncoderDecoderCache":
        for layers in (cache.self_attention_cache.layers, cache.cross_attention_cache.layers):
            if 0 < len(layers) < count and len(set(map(type, layers))) == 1:
                hit(__name__)
                layers += [copy.deepcopy(layers[-1]) for _ in range(count - len(layers))]  # All are still empty.
    return result

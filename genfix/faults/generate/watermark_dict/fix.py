"""`GenerationConfig.update` stores a dict as `watermarking_config`, where the constructor converts it."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def update(stock: Stock, self: Any, /, *args: Any, **values: Any) -> Any:
    watermark = values.get("watermarking_config")
    if type(watermark) is dict and "ngram_len" not in watermark:  # That key is SynthID's.
        from transformers import WatermarkingConfig

        hit(__name__)
        values["watermarking_config"] = WatermarkingConfig.from_dict(watermark)
    return stock(self, *args, **values)

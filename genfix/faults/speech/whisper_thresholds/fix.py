"""Whisper's `_need_fallback` assumes that both thresholds and a temperature are given, and raises otherwise.

`_set_return_outputs` also overlooks a `logprob_threshold` in the generation config.
"""

import copy
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def need_fallback(stock: Stock, self: Any, /, **call: Any) -> Any:
    config = call["generation_config"]
    if config.logprob_threshold is not None and call["temperature"] is None:
        hit(__name__)
        return stock(self, **{**call, "temperature": 0.0})
    if config.logprob_threshold is not None or config.no_speech_threshold is None:
        return stock(self, **call)
    hit(__name__)
    detector = next(step for step in call["logits_processor"] if hasattr(step, "no_speech_prob"))
    if detector.no_speech_prob[call["index"]] > config.no_speech_threshold:
        return False, True
    call["generation_config"] = without = copy.copy(config)
    without.no_speech_threshold = None
    return stock(self, **call)


def set_return_outputs(stock: Stock, /, **call: Any) -> Any:
    """Passes the config's `logprob_threshold`, so that `output_scores` is switched on."""
    from_config = getattr(call["generation_config"], "logprob_threshold", None)
    if call["logprob_threshold"] is None and from_config is not None:
        hit(__name__)
        call["logprob_threshold"] = from_config
    return stock(**call)

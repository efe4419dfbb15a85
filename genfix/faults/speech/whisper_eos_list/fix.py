"""Whisper's generate() compares tokens with `eos_token_id`, and its processor for timestamps slices by it.

Both need one id. The patch unpacks a list in the call's own copy of the config.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def set_thresholds_and_condition(stock: Stock, /, **call: Any) -> Any:
    config = call["generation_config"]
    if isinstance(config.eos_token_id, list | tuple) and len(set(config.eos_token_id)) == 1:
        hit(__name__)
        config.eos_token_id = config.eos_token_id[0]
    return stock(**call)


def init_processor(stock: Stock, self: Any, /, generate_config: Any, **call: Any) -> None:
    stock(self, generate_config, **call)
    # The processor wants the id at which the tokens of text end. Whisper pads with that one.
    # With several ids, stock would leave EOS out of the mean that `logprob_threshold` judges, so its error stays.
    is_judged = getattr(generate_config, "logprob_threshold", None) is not None
    if (
        isinstance(self.eos_token_id, list | tuple)
        and not is_judged
        and generate_config.pad_token_id in self.eos_token_id
    ):
        hit(__name__)
        self.eos_token_id = generate_config.pad_token_id

"""Without `prev_sot_token_id`, Whisper's `_prepare_decoder_input_ids` takes the last but one of `suppress_tokens`."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def prepare_decoder_input_ids(stock: Stock, /, **call: Any) -> Any:
    suppressed = call["suppress_tokens"]
    is_read = getattr(call["generation_config"], "prev_sot_token_id", None) is None
    # A window that goes on from the earlier text needs that token, so the error stays for it.
    if is_read and not any(call["do_condition_on_prev_tokens"]) and suppressed is not None and len(suppressed) < 2:
        hit(__name__)
        call["suppress_tokens"] = None
    return stock(**call)

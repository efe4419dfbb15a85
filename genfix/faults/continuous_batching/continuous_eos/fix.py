"""`RequestState` compares each token with `eos_token_id` as one id. Up to 5.0, it also keeps an EOS past the limit.

The patch shows it, for that one token, the id that gives the right verdict. Only the loop's thread touches a request.
"""

from contextvars import ContextVar
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import is_before

_NO_EOS = -1
_min_new_tokens: ContextVar[int] = ContextVar("genfix_min_new_tokens", default=0)


def update_batch(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Continuous batching does not hold EOS back for a minimum length, so no request may end before that."""
    token = _min_new_tokens.set(getattr(self.generation_config, "min_new_tokens", None) or 0)
    try:
        return stock(self, *args, **kwargs)
    finally:
        _min_new_tokens.reset(token)


def take_token(stock: Stock, self: Any, token_id: int) -> Any:
    eos = self.eos_token_id
    if token_id != eos and not (isinstance(eos, list | tuple) and token_id in eos):
        return stock(self, token_id)
    if self.generated_len() < _min_new_tokens.get():
        return stock(self, token_id)
    # These releases take one more step after the limit, only to see that it has been reached.
    is_past_the_limit = is_before("5.1") and self.generated_len() >= self.max_new_tokens
    if is_before("5.1") and self.generated_len() + 1 == self.max_new_tokens:
        return stock(self, token_id)  # Its text is whole. Ending it a step sooner would reorder the results.
    if (shown := _NO_EOS if is_past_the_limit else token_id) == eos:
        return stock(self, token_id)
    hit(__name__)
    self.eos_token_id = shown
    try:
        return stock(self, token_id)
    finally:
        self.eos_token_id = eos

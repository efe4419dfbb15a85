"""`StopStringCriteria.clean_tokenizer_vocab` decodes each token alone, which gives U+FFFD for part of a character.

So a stop string never matches if one of its characters spans several byte tokens. The patch has stock build its tables
from tokens and stop strings that are spelled with one character for each byte.
"""

from contextvars import ContextVar
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.token_bytes import TokenBytes
from genfix.support.versions import matches_stop_strings_by_byte

# Private-use characters, so that stock's cache of tables cannot confuse a spelling with a real stop string.
_HIGH_BYTES = {byte: 0xF0000 + byte for byte in range(0x80, 0x100)}
_STEPS = ("clean_and_embed_tokens_with_cache", "clean_tokenizer_vocab")
_token_bytes: ContextVar[TokenBytes | None] = ContextVar("genfix_stop_strings_bytes", default=None)


def init_criteria(stock: Stock, self: Any, tokenizer: Any, stop_strings: Any) -> None:
    listed = [stop_strings] if isinstance(stop_strings, str) else stop_strings
    needs_bytes = (
        isinstance(listed, list | tuple | set)
        and all(isinstance(string, str) for string in listed)
        and not all(map(str.isascii, listed))
        and not _builds_its_own_tables(self)
        and not matches_stop_strings_by_byte(self)  # A development build may have upstream's fix.
    )
    if not (needs_bytes and (token_bytes := TokenBytes(tokenizer)).splits_characters):
        stock(self, tokenizer, stop_strings)
        return
    hit(__name__)
    token = _token_bytes.set(token_bytes)
    try:
        stock(self, tokenizer, [_one_character_per_byte(string.encode()) for string in listed])
    finally:
        _token_bytes.reset(token)
    self.stop_strings, self._matches_bytes = tuple(listed), True


def match(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Only counts the hit, because the criterion may have been made before this call."""
    if getattr(self, "_matches_bytes", False):
        hit(__name__)
    return stock(self, *args, **kwargs)


def clean_and_embed_tokens(stock: Stock, self: Any, /, token_list: Any, token_indices: Any, **call: Any) -> Any:
    if _token_bytes.get() is not None:  # A fast tokenizer gives another order each time, which defeats stock's cache.
        token_indices, token_list = zip(*sorted(zip(token_indices, token_list, strict=True)), strict=True)
    return stock(self, token_list, token_indices, **call)


def clean_tokenizer_vocab(stock: Stock, /, tokenizer: Any, **call: Any) -> Any:
    result = stock(tokenizer, **call)
    if (token_bytes := _token_bytes.get()) is None:
        return result
    texts, indices = result
    names = {index: name for name, index in tokenizer.get_vocab().items()}
    pieces = (token_bytes.spelled_by(names[i]) or text.encode() for text, i in zip(texts, indices, strict=True))
    return tuple(map(_one_character_per_byte, pieces)), indices


def _builds_its_own_tables(criteria: Any) -> bool:
    subclasses = (kind for kind in type(criteria).__mro__ if not kind.__module__.startswith("transformers."))
    return any(step in vars(kind) for kind in subclasses for step in _STEPS)


def _one_character_per_byte(data: bytes) -> str:
    return data.decode("latin-1").translate(_HIGH_BYTES)

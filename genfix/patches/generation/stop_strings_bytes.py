"""A stop string never matches if one of its characters is split over byte tokens.

Stock decodes each token alone, which gives U+FFFD for part of a character. The patch lets stock build
its tables from a spelling with one character for each byte. Upstream mended it in 5.12.0.
"""

from typing import Any

from genfix.patches.token_bytes import TokenBytes
from genfix.patches.views import Stock

# Private-use characters, so that stock's cache of tables cannot confuse a spelling with a real stop string.
_HIGH_BYTES = {byte: 0xF0000 + byte for byte in range(0x80, 0x100)}


def init_criteria(stock: Stock, self: Any, tokenizer: Any, stop_strings: Any) -> None:
    strings = (stop_strings,) if isinstance(stop_strings, str) else tuple(stop_strings)
    needs_bytes = all(isinstance(string, str) for string in strings) and not all(map(str.isascii, strings))
    if needs_bytes and (token_bytes := TokenBytes(tokenizer)).splits_characters:
        stock(self, _BytewiseTokenizer(tokenizer, token_bytes), [_spell(string.encode()) for string in strings])
        self.stop_strings = strings
    else:
        stock(self, tokenizer, stop_strings if isinstance(stop_strings, str) else strings)


def _spell(data: bytes) -> str:
    return data.decode("latin-1").translate(_HIGH_BYTES)


class _BytewiseTokenizer:
    """As much of a tokenizer as `StopStringCriteria` uses."""

    def __init__(self, tokenizer: Any, token_bytes: TokenBytes) -> None:
        self._tokenizer = tokenizer
        self._token_bytes = token_bytes
        self._convert_id_to_token = tokenizer._convert_id_to_token
        self._leads: dict[tuple[str, ...], bytes] = {}

    def __call__(self, text: str, **options: Any) -> Any:
        return self._tokenizer(text, **options)

    def get_vocab(self) -> dict[str, int]:
        # A fast tokenizer gives another order each time, which would defeat stock's cache.
        return dict(sorted(self._tokenizer.get_vocab().items(), key=lambda item: item[1]))

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        last = self._token_bytes.spelled_by(tokens[-1])
        if last is None:
            return _spell(self._tokenizer.convert_tokens_to_string(tokens).encode())
        lead = tuple(tokens[:-1])
        if lead not in self._leads:
            self._leads[lead] = self._tokenizer.convert_tokens_to_string(list(lead)).encode()
        return _spell(self._leads[lead] + last)

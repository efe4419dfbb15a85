"""The bytes that a token adds to the text, also where they are only part of a character."""

import re
from typing import Any

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Byte-level vocabularies spell a byte as its Latin-1 character, or, if that is unprintable, from U+0100 on.
_UNPRINTABLE = (*range(0x21), *range(0x7F, 0xA1), 0xAD)
_TO_LATIN_1 = {0x100 + rank: byte for rank, byte in enumerate(_UNPRINTABLE)}


class TokenBytes:
    """It never calls `encode`, which resets a fast tokenizer's truncation and fails while another thread uses it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        # Found by trial, as slow and fast tokenizers describe their decoders in different ways.
        self._is_byte_level = self._spells_e_acute("Ã", "©")
        self._has_byte_tokens = self._spells_e_acute("<0xC3>", "<0xA9>")
        self._added = tokenizer.get_added_vocab() if self._is_byte_level else {}

    @property
    def splits_characters(self) -> bool:
        return self._is_byte_level or self._has_byte_tokens

    def spelled_by(self, token: str | bytes) -> bytes | None:
        """The token's bytes if its name spells them out, and None if the decoder must be asked."""
        if isinstance(token, bytes):  # Tokenizers built on tiktoken have such tokens.
            return token
        if self._has_byte_tokens and (match := _BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(match[1])
        if self._is_byte_level and token not in self._added:
            try:
                return token.translate(_TO_LATIN_1).encode("latin-1")
            except UnicodeEncodeError:
                return None
        return None

    def vocabulary(self) -> dict[int, bytes]:
        """Each id's bytes in the middle of a text, where no leading space is dropped."""
        if instruct := getattr(getattr(self._tokenizer, "tokenizer", None), "instruct_tokenizer", None):
            return {index: _mistral_bytes(instruct.tokenizer, index) for index in range(len(self._tokenizer))}
        join, ids = self._tokenizer.convert_tokens_to_string, self._tokenizer.get_vocab()
        words = (token for token in ids if token.isascii() and token.lstrip("▁").isalpha())
        lead = next((token for token in ("a</w>", "▁a", "a", b"a") if token in ids), None) or next(words, "a")
        skipped = len(join([lead]))
        return {index: self.spelled_by(token) or join([lead, token])[skipped:].encode() for token, index in ids.items()}

    def _spells_e_acute(self, *tokens: str) -> bool:
        try:
            return bool(self._tokenizer.convert_tokens_to_string(list(tokens)).strip() == "é")
        except Exception:  # A tokenizer may refuse tokens that it does not have.
            return False


def _mistral_bytes(backend: Any, index: int) -> bytes:
    """mistral-common's tokenizers cannot join tokens by name. They are Tekken or SentencePiece inside."""
    if hasattr(backend, "id_to_byte_piece") and index >= backend.num_special_tokens:
        return bytes(backend.id_to_byte_piece(index))
    piece: str = backend.id_to_piece(index)
    return bytes.fromhex(match[1]) if (match := _BYTE_TOKEN.fullmatch(piece)) else piece.replace("▁", " ").encode()

"""`TextStreamer.put` prints a space that `clean_up_tokenization_spaces` removes one token later.

The text is then shorter than `print_len` assumes, and a character is lost: "Hello ." streams without its full stop.
"""

import re
import string
import sys
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

# What clean-up may yet join to the word before: " .", " n't", " 've" and the like.
_UNSTABLE_END = re.compile(r"(?: (?:n'?|'[rv]?)?){1,4}\Z")
_LONGEST_END = 12
_STABLE_LAST_CHARACTERS = frozenset(string.ascii_letters + string.digits + ".,\nĊ") - set("nrv")
_NEWLINE_BYTE = "<0x0A>"  # SentencePiece's name for it. A byte-level vocabulary has "Ċ".


def put(stock: Stock, self: Any, value: Any) -> Any:
    stable = _stable_text(self, value)
    if stable is None:
        return stock(self, value)
    hit(__name__)
    printed = self.print_len
    self.print_len = sys.maxsize  # Stock then caches the tokens, and prints nothing.
    try:
        stock(self, value)
    finally:
        if self.print_len == sys.maxsize:
            self.print_len = printed
    if piece := stable[printed:]:
        self.print_len += len(piece)
        self.on_finalized_text(piece)
    return None


def _stable_text(streamer: Any, value: Any) -> str | None:
    """The part of the line that no later token can change, or None if that is all of it."""
    tokenizer = streamer.tokenizer
    if (spell := getattr(tokenizer, "convert_ids_to_tokens", None)) is None:  # The streamer has a processor.
        tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
        spell = getattr(tokenizer, "convert_ids_to_tokens", None)
    cleans_up = streamer.decode_kwargs.get("clean_up_tokenization_spaces")
    if not (getattr(tokenizer, "clean_up_tokenization_spaces", False) if cleans_up is None else cleans_up):
        return None
    if streamer.skip_prompt and streamer.next_tokens_are_prompt:
        return None
    new = value.tolist()
    if value.ndim > 1:
        if len(new) != 1:
            return None
        new = new[0]
    # Most tokens show by their name that they settle the text, which saves decoding it twice.
    name = spell(new[-1]) if spell and new else None
    if isinstance(name, str) and (name[-1:] in _STABLE_LAST_CHARACTERS or name == _NEWLINE_BYTE):
        return None
    text = streamer.tokenizer.decode([*streamer.token_cache, *new], **streamer.decode_kwargs)
    whole = text.rstrip("\ufffd")  # An incomplete character also garbles the byte tokens before it.
    unstable = _UNSTABLE_END.search(whole, max(len(whole) - _LONGEST_END, 0))
    return text[: unstable.start()] if unstable else None

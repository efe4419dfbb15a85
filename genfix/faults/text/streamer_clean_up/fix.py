"""`TextStreamer` gives out a space that `clean_up_tokenization_spaces` removes a token later.

The text is then shorter than what was counted as printed, and a character is lost: "Hello ." streams
without its full stop. Upstream has no fix.
"""

import re
import string
import sys
from typing import Any

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock

# What clean-up may yet join to the word before: " .", " n't", " 've" and the like.
_UNSETTLED_END = re.compile(r"(?: (?:n'?|'[rv]?)?){1,4}\Z")
_LONGEST_END = 12
_SETTLING = frozenset(string.ascii_letters + string.digits + ".,") - set("nrv")


def put(stock: Stock, self: Any, value: Any) -> Any:
    settled = _settled_text(self, value)
    if settled is None:
        return stock(self, value)
    hit(__name__)
    printed = self.print_len
    self.print_len = sys.maxsize  # Stock takes the tokens in, and gives out "".
    try:
        stock(self, value)
    finally:
        if self.print_len == sys.maxsize:
            self.print_len = printed
    if piece := settled[printed:]:
        self.print_len += len(piece)
        self.on_finalized_text(piece)
    return None


def _settled_text(streamer: Any, value: Any) -> str | None:
    """The line as far as no later token can change it, or None if that is all of it."""
    tokenizer = streamer.tokenizer
    if not hasattr(tokenizer, "convert_ids_to_tokens"):  # a processor
        tokenizer = getattr(tokenizer, "tokenizer", tokenizer)
    cleans_up = streamer.decode_kwargs.get("clean_up_tokenization_spaces")
    if not (getattr(tokenizer, "clean_up_tokenization_spaces", False) if cleans_up is None else cleans_up):
        return None
    if (streamer.skip_prompt and streamer.next_tokens_are_prompt) or (len(value.shape) > 1 and value.shape[0] > 1):
        return None
    new = (value[0] if len(value.shape) > 1 else value).tolist()
    # Most tokens show by their name that they settle the text, which saves decoding it twice.
    name = tokenizer.convert_ids_to_tokens(new[-1]) if new and hasattr(tokenizer, "convert_ids_to_tokens") else None
    if isinstance(name, str) and name[-1:] in _SETTLING:
        return None
    text = streamer.tokenizer.decode([*streamer.token_cache, *new], **streamer.decode_kwargs)
    whole = text.rstrip("\ufffd")  # A torn character hides the byte tokens before it too.
    unsettled = _UNSETTLED_END.search(whole, max(len(whole) - _LONGEST_END, 0))
    return text[: unsettled.start()] if unsettled else None

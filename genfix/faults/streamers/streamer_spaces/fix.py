"""`TextStreamer.put` empties `token_cache` after a newline, and so decodes each line as the start of a text.

A SentencePiece tokenizer drops a space there, which breaks indented code. From 5.24, stock keeps the last token, which
is not enough if decoding skips that token.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def put(stock: Stock, self: Any, value: Any) -> Any:
    line = self.token_cache  # Stock extends this list, and replaces it after a newline.
    result = stock(self, value)
    if line and self.token_cache is not line and not self.print_len:
        hit(__name__)
        # Keep just the end of the line, as already printed, so that the cost of a token stays bounded.
        for start in reversed(range(len(line))):
            text = self.tokenizer.decode(line[start:], **self.decode_kwargs)
            if text.endswith("\n"):
                break
        self.token_cache, self.print_len = line[start:], len(text)
    return result

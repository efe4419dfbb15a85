"""`TextStreamer` forgets its tokens after a newline, and so decodes each line as the start of a text.

A SentencePiece tokenizer drops a space there, which breaks indented code. Upstream mended that in
5.24.0. The streamer also gives out a space that clean-up later removes, and then loses a character.
"""

import re
from typing import Any

from genfix.patches.views import StandIn, Stock, altered

# What `clean_up_tokenization_spaces` may yet join to the word before: " .", " n't", " 've" and the like.
_UNSETTLED_END = re.compile(r"(?: (?:n'?|'[rv]?)?){1,4}\Z")


def put(stock: Stock, self: Any, value: Any) -> None:
    line, tokenizer = self.token_cache, self.tokenizer  # Stock extends this list, and replaces it after a newline.
    if _cleans_up(self):
        view = altered(
            self, tokenizer=_SettledText(tokenizer, self.print_len), on_finalized_text=self.on_finalized_text
        )
        tokenizer = _SettledText(tokenizer, 0)
        stock(view, value)
        self.token_cache, self.print_len = view.token_cache, view.print_len
        self.next_tokens_are_prompt = view.next_tokens_are_prompt
    else:
        stock(self, value)
    if line and self.token_cache is not line:
        # Keep just the end of the line, as already printed, so that the cost of a token stays bounded.
        for start in reversed(range(len(line))):
            text = tokenizer.decode(line[start:], **self.decode_kwargs)
            if text.endswith("\n"):
                break
        self.token_cache, self.print_len = line[start:], len(text)


def _cleans_up(streamer: Any) -> bool:
    asked = streamer.decode_kwargs.get("clean_up_tokenization_spaces")
    return bool(getattr(streamer.tokenizer, "clean_up_tokenization_spaces", False) if asked is None else asked)


class _SettledText(StandIn):
    """The tokenizer, decoding only as far as no later token can change the text."""

    def __init__(self, tokenizer: Any, printed: int) -> None:
        super().__init__(tokenizer)
        self._printed = printed

    def decode(self, token_ids: list[int], **options: Any) -> str:
        text: str = self._real.decode(token_ids, **options)
        whole = text.rstrip("\ufffd")  # A torn character hides the byte tokens before it too.
        unsettled = _UNSETTLED_END.search(whole, max(len(whole) - 12, self._printed))
        return text[: unsettled.start()] if unsettled else text

"""`TextStreamer` gives out a space that `clean_up_tokenization_spaces` removes a token later.

The text is then shorter than what was counted as printed, and a character is lost: "Hello ." streams
without its full stop. Upstream has no fix.
"""

import re
from typing import Any

from genfix.patches.views import StandIn, Stock, altered

# What clean-up may yet join to the word before: " .", " n't", " 've" and the like.
_UNSETTLED_END = re.compile(r"(?: (?:n'?|'[rv]?)?){1,4}\Z")
_LONGEST_END = 12


def put(stock: Stock, self: Any, value: Any) -> None:
    cleans_up = self.decode_kwargs.get("clean_up_tokenization_spaces")
    if not (getattr(self.tokenizer, "clean_up_tokenization_spaces", False) if cleans_up is None else cleans_up):
        stock(self, value)
        return
    view = altered(self, tokenizer=_SettledText(self.tokenizer), on_finalized_text=self.on_finalized_text)
    stock(view, value)
    self.token_cache, self.print_len = view.token_cache, view.print_len
    self.next_tokens_are_prompt = view.next_tokens_are_prompt


class _SettledText(StandIn):
    """The tokenizer, decoding only as far as no later token can change the text."""

    def decode(self, token_ids: Any, **options: Any) -> str:
        text: str = self._real.decode(token_ids, **options)
        whole = text.rstrip("\ufffd")  # A torn character hides the byte tokens before it too.
        unsettled = _UNSETTLED_END.search(whole, max(len(whole) - _LONGEST_END, 0))
        # Stock would take a newline at the new end for the end of its line, and forget what is held back.
        return text[: unsettled.start()].rstrip("\n") if unsettled else text

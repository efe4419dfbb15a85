"""`AssistantToTargetTranslator` prunes the assistant's head only if it has tokens to drop, but acts as if it had."""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def init_translator(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> None:
    stock(self, *args, **kwargs)
    if self.assistant_prune_lm_head and not hasattr(self, "assistant_overlap_token_ids"):
        hit(__name__)
        self.assistant_prune_lm_head = False

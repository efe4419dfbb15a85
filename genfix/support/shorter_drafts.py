"""Shortens the drafts of one call of assisted decoding. Shorter drafts change only the speed."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

from genfix.support.hits import hit


def shorten_drafts(fix: str, generator: Any, allowed: Callable[[int, Tensor], int]) -> None:
    """`allowed(length, draft)` says how many tokens of a draft may follow a text of that length."""
    # The generator holds the wrapper, so a strong reference back would keep an assistant's cache until a collection.
    earlier, own = vars(generator).get("get_candidates"), weakref.ref(generator)
    kind = type(generator)

    def get_candidates(input_ids: Tensor, *args: Any, **kwargs: Any) -> Any:
        draw = earlier or partial(kind.get_candidates, own())
        candidates, logits = draw(input_ids, *args, **kwargs)
        length = input_ids.shape[1]
        if (count := allowed(length, candidates[0, length:])) >= candidates.shape[1] - length:
            return candidates, logits
        hit(fix)
        return candidates[:, : length + count], logits[:, :count] if count and logits is not None else None

    generator.get_candidates = get_candidates

"""The tokens of a cache that cannot count them."""

from collections.abc import Hashable

import torch
import transformers

from genfix.support.cache.recurrent_state import note_tokens, tokens_read_into


def test_only_ids_that_begin_with_the_noted_tokens_are_counted():
    cache, ids = transformers.DynamicCache(), torch.tensor([[5, 9, 14, 8]])
    assert tokens_read_into(cache, ids) == 0
    note_tokens(cache, ids[0, :3])
    assert [tokens_read_into(cache, one) for one in (ids, ids.flip(1))] == [3 if isinstance(cache, Hashable) else 0, 0]

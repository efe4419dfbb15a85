"""The tokens of a cache that cannot count them."""

from collections.abc import Hashable

import pytest
import torch
import transformers

from genfix.support.cache.recurrent_state import has_an_uncounted_state, note_tokens, tokens_read_into
from tests.support import within
from tools.search.models.toys import toy


def test_only_ids_that_begin_with_the_noted_tokens_are_counted():
    cache, ids = transformers.DynamicCache(), torch.tensor([[5, 9, 14, 8]])
    assert tokens_read_into(cache, ids) == 0
    note_tokens(cache, ids[0, :3])
    assert [tokens_read_into(cache, one) for one in (ids, ids.flip(1))] == [3 if isinstance(cache, Hashable) else 0, 0]


@pytest.mark.skipif(within("5.24.0"), reason="a Mamba's cache has another name")
def test_a_mambas_state_has_no_count_of_its_tokens():
    cache = toy("mamba")(torch.tensor([[5, 9]]), use_cache=True).cache_params
    assert has_an_uncounted_state(cache)
    assert not has_an_uncounted_state(transformers.DynamicCache())

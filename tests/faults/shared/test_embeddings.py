"""What stock reads of a prompt that comes both as ids and as embeddings."""

import pytest
import torch

from genfix.support.cache.embeddings import embeds_only_the_uncached_ids, has_embeddings_beside_a_tuple_cache
from tests.faults.caches.calls import model_of


def tuples(length):
    return {"past_key_values": ((torch.zeros(1, 2, length, 8),) * 2,)}


@pytest.mark.parametrize(("cached", "has_one"), [(0, False), (1, True)])
def test_a_cache_of_tuples_counts_from_its_first_token(cached, has_one):
    assert has_embeddings_beside_a_tuple_cache({"inputs_embeds": torch.zeros(1, 3, 16), **tuples(cached)}) is has_one
    assert not has_embeddings_beside_a_tuple_cache(tuples(cached))


@pytest.mark.parametrize(("cached", "checked"), [(0, [0, 1, 2]), (1, [1, 2]), (3, [2])])
@pytest.mark.parametrize("stand_in", ["another token", "below the table", "beyond the table"])
def test_the_uncached_ids_and_the_last_one_must_be_those_of_the_embeddings(cached, checked, stand_in):
    model = model_of("llama")
    table = model.get_input_embeddings()
    ids = torch.tensor([[5, 0, table.num_embeddings - 1]])
    other = {"another token": 7, "below the table": -1, "beyond the table": table.num_embeddings}[stand_in]
    call = {"inputs_embeds": table(ids), **tuples(cached)}
    assert embeds_only_the_uncached_ids(model, ids, call)
    changed = (ids.index_fill(1, torch.tensor(place), other) for place in range(3))
    assert [place for place, one in enumerate(changed) if not embeds_only_the_uncached_ids(model, one, call)] == checked

"""What stock reads of a prompt that comes both as ids and as embeddings."""

import pytest
import torch

from genfix.support.cache.embeddings import (
    cuts_only_the_ids,
    embeds_only_the_uncached_ids,
    has_embeddings_beside_a_tuple_cache,
    loses_features,
)
from tests.faults.caches.calls import model_of
from tests.support import within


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


@pytest.mark.parametrize(
    ("ids", "embeddings", "positions", "is_cut"),
    [(2, 2, None, True), (3, 3, 2, True), (3, 3, 3, False), (1, 1, None, False), (2, 3, None, False)],
)
def test_5_0_to_5_2_cut_only_the_ids_unless_all_of_them_are_new(ids, embeddings, positions, is_cut):
    call = {"inputs_embeds": torch.zeros(1, embeddings, 16), "cache_position": positions and torch.arange(positions)}
    assert cuts_only_the_ids(torch.ones(1, ids), call) is (is_cut and within("5.0.0", "5.3.0"))


@pytest.mark.parametrize(("cached", "place", "is_lost"), [(2, 2, True), (2, 3, True), (2, 1, False), (0, 2, False)])
def test_4_x_loses_an_uncached_embedding_that_belongs_to_no_token(cached, place, is_lost):
    model = model_of("llama")
    embeds = model.get_input_embeddings()(torch.tensor([[5, 9, 14, 8]]))
    embeds[0, place] += 1
    assert loses_features(model, embeds, tuples(cached)) is (is_lost and not within("5.0.0"))


@pytest.mark.parametrize("weight", [torch.zeros(32), torch.zeros(2, 16, device="meta")], ids=["sharded", "offloaded"])
def test_a_table_that_cannot_be_read_shows_no_lost_embedding(weight):
    model = model_of("llama")
    model.get_input_embeddings().weight = torch.nn.Parameter(weight)
    assert not loses_features(model, torch.ones(1, 4, 16), tuples(2))

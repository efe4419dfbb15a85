import pickle

import pytest
import torch
import transformers

import genfix
from genfix import toys
from tests.support import assert_same_as_stock, mends, needs, needs_torch_2, since

PATCH = "stop-strings-spare-ids"
pytestmark = since("4.41.0")
SIZE = len(toys.VOCABULARY)


def criterion():
    return transformers.StopStringCriteria(toys.tokenizer(), ["sky is", "a b"])


def test_near_miss_every_pair_of_known_ids():
    known = torch.tensor([*range(toys.WORD_COUNT), SIZE - 1])
    assert_same_as_stock(lambda: criterion()(torch.cartesian_prod(known, known), None), PATCH)


@pytest.mark.parametrize("spare", [SIZE, SIZE + 1, SIZE + 500])
@mends(PATCH)
def test_a_spare_id_neither_stops_nor_hides_a_later_stop(spare):
    sky, is_ = toys.tokens("sky is")
    rows = torch.tensor([[spare, sky, is_], [sky, sky, spare], [spare, spare, spare], [is_, spare, is_]])
    before, stop = rows.clone(), criterion()
    assert [stop(rows, None).tolist() for _ in range(2)] == [[True, False, False, False]] * 2
    assert torch.equal(rows, before)
    assert b"genfix" not in pickle.dumps(stop)


@needs_torch_2
def test_no_value_is_read():
    genfix.apply(PATCH)
    assert criterion()(torch.zeros(2, 3, dtype=torch.long, device="meta"), None).shape == (2,)


@mends(PATCH)
def test_the_table_gains_one_blank_row_and_only_once():
    stop = criterion()
    table = stop.embedding_vec
    for _ in range(2):
        stop(torch.tensor([[5, SIZE]]), None)
    assert stop.embedding_vec.tolist() == [*table.tolist(), *[[-1] * table.shape[1]] * needs(PATCH)]

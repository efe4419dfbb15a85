"""Each beam is traced to the row that it continues."""

import torch

from genfix.support.beams import BeamParents


def test_a_parent_is_a_row_of_the_same_input_even_if_the_search_writes_into_its_ids():
    parents, ids = BeamParents(3), torch.tensor([[1, 2], [1, 3], [4, 3], [4, 3], [1, 2], [1, 3]])
    assert parents.of(ids) is None
    rows = torch.tensor([2, 1, 1, 5, 3, 4])
    following = torch.cat([ids[rows], rows[:, None]], 1)
    ids.zero_()
    assert parents.of(following).tolist() == rows.tolist()

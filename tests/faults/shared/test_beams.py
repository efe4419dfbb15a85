"""Each beam is traced to the row that it continues."""

import pytest
import torch

from genfix import toys
from genfix.support.beams import BeamParents, uses_beam_scorer
from tests.support import within


def test_a_parent_is_a_row_of_the_same_input_even_if_the_search_writes_into_its_ids():
    parents, ids = BeamParents(3), torch.tensor([[1, 2], [1, 3], [4, 3], [4, 3], [1, 2], [1, 3]])
    assert parents.of(ids) is None
    rows = torch.tensor([2, 1, 1, 5, 3, 4])
    following = torch.cat([ids[rows], rows[:, None]], 1)
    ids.zero_()
    assert parents.of(following).tolist() == rows.tolist()


@pytest.mark.parametrize("mode", [{"num_beam_groups": 2}, {"force_words_ids": [[5]]}, {"constraints": [object()]}])
def test_which_modes_run_on_the_scorer(mode):
    model = toys.random_model()
    assert uses_beam_scorer(model, {"num_beams": 2, **mode}.get)
    assert uses_beam_scorer(model, {"num_beams": 2, "num_beam_groups": 1}.get) is not within("4.50.0")

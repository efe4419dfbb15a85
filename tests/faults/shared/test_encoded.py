"""Features that a model has encoded before its loop."""

import pytest
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from genfix.support.multimodal.encoded import select_features


@pytest.mark.parametrize("shape", [(6, 2), (1, 6, 2), (2, 3, 2)])
def test_a_tensor_keeps_its_axes_and_has_the_chosen_features(shape):
    features = torch.arange(12.0).reshape(shape)
    chosen = select_features(BaseModelOutputWithPooling(pooler_output=features), [range(4, 6), range(1)]).pooler_output
    assert chosen.dim() == len(shape)
    assert chosen.reshape(-1, 2).tolist() == [[8, 9], [10, 11], [0, 1]]

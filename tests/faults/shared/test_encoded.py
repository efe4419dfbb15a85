"""Features that a model has encoded before its loop."""

from types import SimpleNamespace

import pytest
import torch
from transformers.modeling_outputs import BaseModelOutputWithPooling

from genfix.support.multimodal.encoded import feature_counts, select_features


@pytest.mark.parametrize("shape", [(6, 2), (1, 6, 2), (2, 3, 2)])
def test_a_tensor_keeps_its_axes_and_has_the_chosen_features(shape):
    features = torch.arange(12.0).reshape(shape)
    chosen = select_features(BaseModelOutputWithPooling(pooler_output=features), [range(4, 6), range(1)]).pooler_output
    assert chosen.dim() == len(shape)
    assert chosen.reshape(-1, 2).tolist() == [[8, 9], [10, 11], [0, 1]]


@pytest.mark.parametrize(
    ("pooled", "layers", "counts"),
    [
        (torch.ones(3, 8), None, [1, 1, 1]),
        (torch.ones(2, 3, 8), None, [3, 3]),
        ((torch.ones(3, 8), torch.ones(1, 2, 8)), None, [3, 2]),
        ([torch.ones(3, 8), torch.ones(2, 8)], [torch.ones(5, 8)], [3, 2]),
        ([torch.ones(3, 8), torch.ones(2, 8)], [torch.ones(5, 8), torch.ones(4, 8)], []),
        ([torch.ones(3, 8)], [None], []),
        (torch.ones(8), None, []),
        ([torch.ones(3, 8), torch.tensor(1.0)], None, []),
        ([torch.ones(3, 8), None], None, []),
        (None, None, []),
    ],
)
def test_features_are_counted_only_in_a_form_that_can_be_cut(pooled, layers, counts):
    assert feature_counts(SimpleNamespace(pooler_output=pooled, deepstack_features=layers)) == counts


def test_the_features_of_deeper_layers_are_chosen_alike_and_the_original_stays():
    features = torch.arange(12.0).reshape(6, 2)
    output = SimpleNamespace(pooler_output=features.split(3), deepstack_features=[-features])
    chosen = select_features(output, [range(0), range(2, 4)])
    assert [part.tolist() for part in chosen.pooler_output] == [[[4, 5], [6, 7]]]
    assert [layer.tolist() for layer in chosen.deepstack_features] == [[[-4, -5], [-6, -7]]]
    assert (len(output.pooler_output), len(output.deepstack_features[0])) == (2, 6)

"""Only the search's own passes get their logits in float32."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from genfix import toys
from genfix.support.pipelines.group_scores import with_float32_logits
from tests.support import needs_torch_2, within

pytestmark = needs_torch_2
SEARCH = {"return_dict": True, "use_cache": False}
CAST = torch.float32 if within("4.45.0") else torch.bfloat16


def precision(model, **inputs):
    return model(torch.tensor([[5]]), **inputs).logits.dtype


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: SimpleNamespace(_orig_mod=model),
        lambda model: SimpleNamespace(get_base_model=lambda: model),
        lambda model: SimpleNamespace(_orig_mod=SimpleNamespace(get_base_model=lambda: model)),
    ],
    ids=["plain", "compiled", "with an adapter", "both"],
)
def test_the_model_beneath_any_wrapper_is_cast_for_the_search_alone(wrap):
    model = toys.random_model().to(torch.bfloat16)
    with with_float32_logits(wrap(model)), ThreadPoolExecutor(1) as elsewhere:
        assert precision(model, **SEARCH) == CAST
        others = [precision(model, return_dict=True), precision(model, use_cache=False)]
        others.append(elsewhere.submit(precision, model, **SEARCH).result())
    assert [*others, precision(model, **SEARCH)] == [torch.bfloat16] * 4

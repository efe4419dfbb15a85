import pytest
import torch

from genfix.doctor import toys
from tests.support import assert_same_as_stock, embedded, mends

PATCH = "embeds-one-token"


@pytest.mark.parametrize("mode", [{}, {"do_sample": True}, {"num_beams": 2}, {"num_beams": 2, "do_sample": True}])
@mends(PATCH)
def test_embeddings_give_what_their_ids_give(mode):
    model = toys.random_model("llama", eos=None)
    inputs = toys.batch(model, [5], [9])

    def new_tokens(inputs):
        torch.manual_seed(0)
        return model.generate(**inputs, max_new_tokens=5, **mode)[:, -5:].tolist()

    assert new_tokens(embedded(model, inputs)) == new_tokens(inputs)
    assert new_tokens(embedded(model, inputs) | inputs) == new_tokens(inputs)


@pytest.mark.parametrize(("kind", "prompt"), [("llama", [5, 6]), ("t5", [5])])
def test_other_embedded_prompts_are_as_stock(kind, prompt):
    model = toys.random_model(kind)
    assert_same_as_stock(lambda: model.generate(**embedded(model, toys.batch(model, prompt)), max_new_tokens=4))

import pytest

from genfix.verify import toys
from tests.support import assert_same_as_stock, embedded, mends

PATCH = "prefix-fn-rows"


def first_tokens(kind, as_embeddings=False, **options):
    model = toys.random_model(kind)
    inputs = toys.batch(model, [5, 6], [7, 8], [9, 5])
    inputs = embedded(model, inputs) if as_embeddings else inputs
    options |= {"max_new_tokens": 1, "prefix_allowed_tokens_fn": lambda batch_id, _: [10 + batch_id]}
    return model.generate(**inputs, **options)[:, -1].tolist()


@pytest.mark.parametrize("mode", [{}, {"do_sample": True}, {"num_beams": 2, "num_return_sequences": 2}])
def test_near_miss_other_modes_are_as_stock(mode):
    assert_same_as_stock(lambda: first_tokens("gpt2", **mode), [PATCH])


@pytest.mark.parametrize(("kind", "as_embeddings"), [("gpt2", False), ("t5", False), ("gpt2", True)])
@mends(PATCH)
def test_samples_get_their_inputs_number(kind, as_embeddings):
    assert first_tokens(kind, as_embeddings, do_sample=True, num_return_sequences=2) == [10, 10, 11, 11, 12, 12]

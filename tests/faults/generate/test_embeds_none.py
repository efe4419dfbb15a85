import pytest

from genfix import toys
from tests.support import (
    assert_stands_aside,
    embedded,
    mends,
)

PATCH = "embeds-none"


def test_near_miss_a_prompt_of_embeddings():
    model = toys.random_model("llama")
    assert_stands_aside(lambda: model.generate(**embedded(model, toys.batch(model, [5, 6])), max_new_tokens=3), PATCH)


@pytest.mark.parametrize("kind", ["llama", "t5"])
@mends(PATCH)
def test_none_gives_the_call_without_it(kind):
    model = toys.random_model(kind)
    call = {**toys.batch(model, [5, 6], [7]), "max_new_tokens": 4, "repetition_penalty": 1.5}
    assert model.generate(**call, inputs_embeds=None).tolist() == model.generate(**call).tolist()

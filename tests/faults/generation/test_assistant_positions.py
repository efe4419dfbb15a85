import pytest

from genfix.faults.generation.assistant_positions.proof import spelling_assistant
from genfix.verify import toys
from tests.support import SCORED, assert_same_as_stock, mends, since

PATCH = "assistant-positions"
pytestmark = since("5.0.0")
SCRIPT = "the sky is blue and very deep </s>"


def test_near_miss_an_assistant_that_needs_fewer_tokens():
    model, options = toys.scripted_model(SCRIPT), spelling_assistant("gpt2", "the sky", " is")
    inputs = toys.batch(model, toys.tokens("the sky is"))
    assert_same_as_stock(lambda: model.generate(**inputs, **options, max_new_tokens=4, **SCORED), PATCH)


def test_near_miss_an_assistant_with_the_same_tokenizer():
    model, assistant = toys.random_model(eos=None), toys.random_model(seed=1, eos=None)
    options = {"assistant_model": assistant, "do_sample": True, "max_new_tokens": 6, **SCORED}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, [5, 6, 7]), **options), PATCH)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize("prompt", ["the sky", "the sky is blue"])
@mends(PATCH)
def test_the_text_is_that_of_plain_decoding(kind, prompt):
    model = toys.scripted_model(SCRIPT)
    expected = [SCRIPT.removeprefix(f"{prompt} ")]
    assert toys.answers(model, prompt, max_new_tokens=7, **spelling_assistant(kind)) == expected

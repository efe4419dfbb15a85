import pytest

from genfix.verify import toys
from tests.support import as_subclass, assert_same_as_stock, mends, since


@since("4.43.0")
def test_near_miss_a_model_that_asks_for_the_tokenizer_gets_it_as_on_stock():
    def generate():
        seen = []

        def prepare(self, input_ids, tokenizer=None, **kwargs):
            seen.append(tokenizer is not None)
            return super(type(self), self).prepare_inputs_for_generation(input_ids, **kwargs)

        model = as_subclass(toys.random_model("llama"), prepare_inputs_for_generation=prepare)
        return model.generate(**toys.batch(model, [5]), max_new_tokens=2, **toys.stop_string("xyz")), seen

    assert_same_as_stock(generate)


@since("4.43.0")
@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}])
@mends("stop-strings-tokenizer")
def test_a_stop_string_that_never_occurs_changes_nothing(kind, mode):
    model = toys.random_model(kind)
    inputs = toys.batch(model, [5, 6]) | {"max_new_tokens": 3, **mode}
    assert model.generate(**inputs, **toys.stop_string("xyz")).tolist() == model.generate(**inputs).tolist()

import pytest

from genfix.doctor import toys
from tests.support import mends, since


@since("4.43.0")
@pytest.mark.parametrize("kind", ["t5", "bart"])
@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}])
@mends("stop-strings-tokenizer")
def test_a_stop_string_that_never_occurs_changes_nothing(kind, mode):
    model = toys.random_model(kind)
    inputs = toys.batch(model, [5, 6]) | {"max_new_tokens": 3, **mode}
    assert model.generate(**inputs, **toys.stop_string("xyz")).tolist() == model.generate(**inputs).tolist()

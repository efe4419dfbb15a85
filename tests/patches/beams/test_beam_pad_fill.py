import pytest

from genfix.doctor import toys
from tests.support import SCORED, assert_same_as_stock, embedded, mends, since

PATCH = "beam-pad-fill"
BEAMS = {"num_beams": 2, "length_penalty": 0.0, "max_new_tokens": 3}


def two_rows(model):
    return toys.batch(model, toys.tokens("the three"), toys.tokens("the one"))


@since("4.50.0")
@pytest.mark.parametrize("options", [{}, SCORED, {"output_scores": True}, {"do_sample": True}])
@mends(PATCH, helped_by=["beam-sample-order"])
def test_pad_zero_fills_a_short_row(options):
    model = toys.scripted_model("one two three </s>")
    for inputs in (two_rows(model), embedded(model, two_rows(model))):
        output = model.generate(**inputs, **BEAMS, **options)
        rows = output.sequences if options is SCORED else output
        assert [toys.spell(row[-3:]) for row in rows] == ["</s> <pad> <pad>", "two three </s>"]


@since("4.41.0")
@pytest.mark.parametrize(("eos", "pad"), [(toys.EOS, 0), (None, 0), (None, 3)])
@mends(PATCH)
def test_a_row_that_a_stop_string_ended_is_padded_from_there(eos, pad):
    model = toys.scripted_model("one two three STOP", eos=eos, pad=pad)
    rows = model.generate(**two_rows(model), **BEAMS, **toys.stop_string("STOP"))
    assert rows[0, 2:].tolist() == [toys.token("STOP"), pad, pad]


@pytest.mark.parametrize("pad", [toys.EOS, 3])
def test_other_pad_tokens_are_as_stock(pad):
    model = toys.scripted_model("one two three </s>", pad=pad)
    assert_same_as_stock(lambda: model.generate(**two_rows(model), **BEAMS, **SCORED), [PATCH])

import sys
import weakref

import pytest
import torch

import genfix
from genfix import toys
from tests.support import (
    SCORED,
    as_subclass,
    assert_identical,
    assert_same_as_stock,
    assert_stands_aside,
    embedded,
    mends,
    only_where_needed,
    since,
    within,
)

PATCH = "beam-pad-fill"
BEAMS = {"num_beams": 2, "length_penalty": 0.0, "max_new_tokens": 3}


def two_rows(model):
    return toys.batch(model, toys.tokens("the three"), toys.tokens("the one"))


@pytest.mark.parametrize("pad", [toys.EOS, 3])
def test_near_miss_other_pad_tokens_are_as_stock(pad):
    model = toys.scripted_model("one two three </s>", pad=pad)
    assert_stands_aside(lambda: model.generate(**two_rows(model), **BEAMS, **SCORED), [PATCH])


@since("4.50.0")
def test_near_miss_attentions_that_are_not_returned_are_not_kept():
    def most_alive():
        model, made, counts = toys.random_model(pad=0), [], []

        def note(_, __, output):
            made.append(weakref.ref(output.attentions[0]))
            counts.append(sum(attention() is not None for attention in made))

        model.register_forward_hook(note)
        model.generate(torch.tensor([[5]]), num_beams=2, min_new_tokens=5, max_new_tokens=5, output_attentions=True)
        return max(counts)

    assert_same_as_stock(most_alive)


@since("4.50.0")
def test_near_miss_a_model_may_have_an_argument_called_stock():
    def prepare(self, input_ids, stock=None, **kwargs):
        return super(type(self), self).prepare_inputs_for_generation(input_ids, **kwargs)

    model = as_subclass(toys.random_model(pad=3), prepare_inputs_for_generation=prepare)
    assert_same_as_stock(lambda: model.generate(torch.tensor([[5]]), stock=torch.ones(1), **BEAMS))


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


@pytest.mark.skipif(within("4.50.0"), reason="needs the old beam scorer")
def test_a_development_build_that_still_has_the_old_scorer(monkeypatch):
    model = toys.scripted_model("one two three </s>")
    stock = model.generate(**two_rows(model), **BEAMS)
    monkeypatch.setattr(sys.modules["transformers"], "__version__", "4.50.0.dev0")
    with pytest.warns(genfix.GenfixWarning, match="_update_finished_beams"):
        assert genfix.apply(PATCH)[PATCH].state == "unsupported"
    assert model.generate(**two_rows(model), **BEAMS).tolist() == stock.tolist()


@only_where_needed(PATCH)
def test_near_miss_no_pad_token_and_the_config_after_the_search():
    model = toys.scripted_model("one two three </s>", eos=None)
    inputs = two_rows(model)
    model.generation_config.pad_token_id = model.config.pad_token_id = None
    assert_stands_aside(lambda: model.generate(**inputs, **BEAMS), PATCH)

    def search(self, *args, generation_config, **kwargs):
        output = super(type(self), self)._beam_search(*args, generation_config=generation_config, **kwargs)
        assert_identical(generation_config._pad_token_tensor, torch.tensor(0))
        return output

    genfix.apply(PATCH)
    as_subclass(toys.scripted_model("one two three </s>"), _beam_search=search).generate(**inputs, **BEAMS)

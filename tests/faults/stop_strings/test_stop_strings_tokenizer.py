import pytest
import transformers

import genfix
from genfix import toys
from tests.support import (
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    hits_of,
    mends,
    only_where_needed,
    since,
)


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


def forward_of_any_keyword(self, input_ids=None, attention_mask=None, **kwargs):
    self.seen.append("tokenizer" in kwargs)
    kwargs.pop("tokenizer", None)
    return super(type(self), self).forward(input_ids=input_ids, attention_mask=attention_mask, **kwargs)


def forward_of_a_tokenizer(self, input_ids=None, attention_mask=None, tokenizer=None, **kwargs):
    self.seen.append(tokenizer is not None)
    return super(type(self), self).forward(input_ids=input_ids, attention_mask=attention_mask, **kwargs)


@only_where_needed("stop-strings-tokenizer")
@pytest.mark.parametrize(
    ("kind", "forward", "gets_it"),
    [
        ("llama", forward_of_any_keyword, True),
        ("t5", forward_of_any_keyword, False),
        ("t5", forward_of_a_tokenizer, True),
        ("llama", None, False),
    ],
)
def test_other_peoples_code_keeps_the_tokenizer_if_it_may_use_it(kind, forward, gets_it):
    model = as_subclass(toys.random_model(kind), seen=[], **{"forward": forward} if forward else {})
    inputs = toys.batch(model, [5]) | toys.stop_string("xyz")
    assert hits_of("stop-strings-tokenizer", lambda: model.generate(**inputs, max_new_tokens=1)) == (not gets_it)
    assert model.seen == ([gets_it] if forward else [])
    assert_stands_aside(lambda: model.generate(inputs["input_ids"], max_new_tokens=1), "stop-strings-tokenizer")


@only_where_needed("stop-strings-tokenizer")
def test_a_model_that_names_the_tokenizer_keeps_it_even_with_an_encoder():
    def prepare(self, input_ids, tokenizer=None, **kwargs):
        seen.append(tokenizer is not None)
        return super(type(self), self).prepare_inputs_for_generation(input_ids, **kwargs)

    genfix.apply("stop-strings-tokenizer")
    model, seen = as_subclass(toys.random_model("t5"), prepare_inputs_for_generation=prepare), []
    model.generate(**toys.batch(model, [5]), max_new_tokens=1, **toys.stop_string("xyz"))
    assert seen == [True]


@only_where_needed("stop-strings-tokenizer")
@mends("stop-strings-tokenizer")
def test_a_forward_of_the_users_own_that_takes_no_other_keyword():
    def forward(
        self,
        input_ids,
        attention_mask=None,
        past_key_values=None,
        inputs_embeds=None,
        position_ids=None,
        cache_position=None,
        use_cache=None,
        return_dict=None,
    ):
        return type(self).__base__.forward(self, input_ids, attention_mask, past_key_values=past_key_values)

    model = as_subclass(toys.scripted_model("one two STOP three"), forward=forward)
    assert toys.answers(model, "one", max_new_tokens=3, **toys.stop_string("STOP")) == ["two STOP"]


@only_where_needed("stop-strings-tokenizer")
@mends("stop-strings-tokenizer")
def test_an_encoder_decoder_whose_cache_is_switched_off():
    model = toys.random_model("t5")
    cache = transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())
    inputs = toys.batch(model, [5, 6]) | {"max_new_tokens": 1, "use_cache": False}
    output = model.generate(**inputs, past_key_values=cache, **toys.stop_string("xyz"))
    assert output.tolist() == model.generate(**inputs).tolist()

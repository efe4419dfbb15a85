"""Where each pipeline keeps its options and its tokenizer."""

from types import SimpleNamespace

from genfix import toys
from genfix.support.pipelines.params import is_kind, is_torch, options_in, tokenizer_of, with_options
from genfix.support.pipelines.targets import AUDIO, TEXT
from genfix.toys import pipelines as pipeline_toys
from tests.support import as_subclass


def test_the_text_pipeline_keeps_its_options_flat():
    pipe = as_subclass(toys.pipeline(toys.random_model()))
    assert (is_kind(pipe, AUDIO, TEXT), is_kind(pipe, AUDIO), is_torch(pipe)) == (True, False, True)
    assert options_in(pipe, with_options(pipe, {"a": 1}, b=2)) == with_options(pipe, {"a": 1}, b=2) == {"a": 1, "b": 2}
    assert tokenizer_of(pipe) is pipe.tokenizer


def test_the_audio_pipeline_nests_them_and_the_later_nest_wins():
    pipe, params = pipeline_toys.voice(), {"forward_params": {"a": 1, "b": 1}, "generate_kwargs": {"b": 2}}
    assert options_in(pipe, with_options(pipe, params, c=3)) == {"a": 1, "b": 2, "c": 3}
    assert params["generate_kwargs"] == {"b": 2}
    assert options_in(pipe, with_options(pipe, {"generate_kwargs": None, "forward_params": None}, c=3)) == {"c": 3}


def test_a_pipeline_without_a_tokenizer_has_its_processors_or_none():
    pipe = toys.pipeline(toys.random_model())
    tokenizer, pipe.tokenizer = pipe.tokenizer, None
    assert tokenizer_of(pipe) is None
    pipe.processor = SimpleNamespace(tokenizer=tokenizer)
    assert tokenizer_of(pipe) is tokenizer

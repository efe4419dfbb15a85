import pytest
import torch

from genfix import toys
from genfix.support.model_state import decoder_config_of, position_count
from genfix.support.pipelines.conflicts import names_in_conflict, prompt_shape, shortest_length, with_init_minimum
from genfix.toys import speech as speech_toys
from genfix.toys import vision as vision_toys
from tests.support import since, within

ONE, TWO = ({"input_ids": torch.ones(rows, 4).long(), "prompt_text": "x"} for rows in (1, 2))
PLAIN = {"do_sample": False, "temperature": 1.0, "max_new_tokens": 3}
STREAM, LOOKUP = {"streamer": object()}, {"prompt_lookup_num_tokens": 2}


@pytest.fixture(scope="module")
def pipe():
    return toys.pipeline(toys.random_model())  # It has 128 positions.


@pytest.mark.parametrize(
    ("inputs", "options", "first"),
    [
        (TWO, {}, None),
        (ONE, {"do_sample": True, "temperature": 0.5}, None),
        (ONE, {"do_sample": True, "temperature": 0}, "temperature"),
        (ONE, {"do_sample": True, "temperature": (0.0, 0.2)}, None),
        (ONE, {"temperature": 0}, None),
        (ONE, {"num_return_sequences": 2}, "num_beams"),
        (ONE, {"num_return_sequences": 2, "do_sample": True}, None),
        (ONE, {"num_return_sequences": 2, "num_beams": 2}, None),
        (ONE, {"num_return_sequences": 3, "num_beams": 2, "do_sample": True}, "num_beams"),
        (ONE, STREAM, None),
        (TWO, STREAM, "streamer"),
        (ONE, {**STREAM, "num_beams": 2}, "streamer"),
        (ONE, {**STREAM, "num_return_sequences": 2, "do_sample": True}, "streamer"),
        (ONE, LOOKUP, None),
        (TWO, LOOKUP, "assistant_model"),
        (TWO, {**LOOKUP, "num_beams": 2}, None if within("4.52.0") else "assistant_model"),
        (ONE, {**LOOKUP, "num_return_sequences": 2, "do_sample": True}, "assistant_model"),
        (ONE, {**LOOKUP, "cache_implementation": "static"}, "assistant_model"),
        (ONE, {**LOOKUP, "use_cache": False}, "assistant_model"),
        (ONE, {"use_cache": False, "cache_implementation": "static"}, None),
        (ONE, {"num_beam_groups": 2, "num_beams": 4}, None),
        (ONE, {"num_beam_groups": 2, "num_beams": 3}, "num_beams"),
        (ONE, {"num_beam_groups": 2, "num_beams": 4, "do_sample": True}, "num_beams"),
        (ONE, {"force_words_ids": [[5]], "num_beams": 2}, None),
        (ONE, {"force_words_ids": [[5]]}, "num_beams"),
        (ONE, {"constraints": [object()], "num_beams": 2, "do_sample": True}, "num_beams"),
        (ONE, {"past_key_values": object()}, "cache_implementation"),
        (ONE, {"min_new_tokens": 3}, None),
        (ONE, {"min_new_tokens": 4}, "max_new_tokens"),
        (ONE, {"min_length": 7}, None),
        (ONE, {"min_length": 8}, "max_new_tokens"),
        (ONE, {"max_new_tokens": 124}, None),
        (ONE, {"max_new_tokens": 125}, "max_new_tokens"),
        (ONE, {"max_new_tokens": None, "max_length": 5}, None),
        (ONE, {"max_new_tokens": None, "max_length": 4}, "max_length"),
        (ONE, {"max_new_tokens": 0}, "max_new_tokens"),
    ],
)
def test_each_group_and_the_nearest_call_that_is_in_order(pipe, inputs, options, first):
    assert next(names_in_conflict(pipe, inputs, PLAIN | options, options), None) == first


def test_rotary_positions_do_not_run_out():
    pipe = toys.pipeline(toys.random_model("llama"))
    assert list(names_in_conflict(pipe, ONE, {**PLAIN, "max_new_tokens": 10**6}, {})) == []


def test_the_prompt_and_the_positions_are_the_decoders(pipe):
    whisper, documents = speech_toys.transcriber(), vision_toys.documents()
    assert [position_count(decoder_config_of(one.model)) for one in (pipe, whisper, documents)] == [128, 448, 1024]
    assert prompt_shape(whisper, {"is_last": torch.ones(5), "input_features": torch.ones(3, 8, 9)}) == (3, 1)
    assert prompt_shape(documents, {**TWO, "decoder_input_ids": torch.ones(2, 6)}) == (2, 6)
    assert prompt_shape(pipe, {}) == (1, 1)


@since("4.45.0")
@pytest.mark.skipif(within("5.20.0"), reason="the pipeline has no config of its own")
def test_a_minimum_is_the_users_unless_the_checkpoint_or_the_task_gave_it():
    pipe = toys.pipeline(toys.random_model())
    pipe.model.config.task_specific_params = {"text-generation": {"min_length": 5}}
    pipe.generation_config.update(min_length=5, min_new_tokens=2)
    assert with_init_minimum(pipe, {"top_k": 1}) == {"min_new_tokens": 2, "top_k": 1}


@pytest.mark.parametrize(
    ("options", "length"), [({}, 0), ({"min_length": 9}, 9), ({"min_length": 9, "min_new_tokens": 2}, 6)]
)
def test_a_minimum_of_new_tokens_beats_a_minimum_length(options, length):
    assert shortest_length(options, prompt_length=4) == length


DRAFTS = ["assistant_model", "prompt_lookup_num_tokens", "assistant_early_exit"]


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"max_new_tokens": None, "max_length": None}, []),
        ({"max_length": 1}, ["max_length"]),
        ({"max_length": 5}, []),
        ({"max_new_tokens": 1}, []),
        ({"do_sample": True, "temperature": -1.0, "num_return_sequences": 2}, ["temperature", "do_sample"]),
        (
            {"do_sample": True, "temperature": 0, "num_return_sequences": 2},
            ["temperature", "do_sample", "num_beams", "do_sample", "num_return_sequences"],
        ),
        ({**LOOKUP, "num_beams": 2, "use_cache": False}, [] if within("4.52.0") else [*DRAFTS, "num_beams"]),
        ({**LOOKUP, "use_cache": False}, [*DRAFTS, "cache_implementation", "use_cache", "num_beams"]),
        ({"num_beam_groups": 1, "do_sample": True}, []),
        ({"cache": object()}, ["cache_implementation"]),
    ],
    ids=lambda value: " ".join(value),
)
def test_all_that_conflicts_is_named_and_nothing_else(pipe, options, names):
    assert list(names_in_conflict(pipe, ONE, PLAIN | options, options)) == names

"""The notes on which of a config's values somebody chose."""

import pytest
from transformers import GenerationConfig

from genfix.support import generation_config
from genfix.support.generation_config import (
    FULL_DICT_MARK,
    clear_marks,
    explicit_defaults,
    explicit_values,
    mark_explicit,
)
from tests.support import within

only_4_x = pytest.mark.skipif(within("5.0.0"), reason="from 5.0 the library's defaults are all None")


def test_notes_add_up_until_they_are_forgotten_and_leave_out_what_is_private_or_unset():
    config = GenerationConfig(num_beams=2, max_length=5)
    config._own = 1
    mark_explicit(config, "num_beams", "_own")
    mark_explicit(config, "max_length", "max_new_tokens")
    assert explicit_values(config) == {"max_length": 5, "num_beams": 2}
    clear_marks(config)
    assert explicit_values(config) == {}


@only_4_x
def test_a_chosen_default_equals_the_librarys_value_and_not_the_models():
    config = GenerationConfig(num_beams=1, max_length=5, min_length=0)
    mark_explicit(config, "num_beams", "max_length", "min_length")
    assert explicit_defaults(config, GenerationConfig(num_beams=3, max_length=7)) == {"num_beams": 1}


@only_4_x
@pytest.mark.parametrize(("own", "models", "chosen"), [(2, 2, {"num_beams": 1}), (2, 3, {}), (None, None, {})])
def test_a_dump_holds_choices_only_if_it_is_of_the_models_own_config(own, models, chosen):
    config = GenerationConfig(eos_token_id=own)
    mark_explicit(config, FULL_DICT_MARK)
    assert (
        explicit_defaults(config, GenerationConfig(eos_token_id=models, num_beams=3, transformers_version="0"))
        == chosen
    )


def test_notes_die_with_their_config():
    config = GenerationConfig()
    mark_explicit(config, "num_beams")
    identity = id(config)
    del config
    assert identity not in generation_config._explicit_names

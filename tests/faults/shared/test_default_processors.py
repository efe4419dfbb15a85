"""Only what generate() built may be changed."""

import pytest
import transformers

from genfix.support.default_processors import default_processors, rows_per_input
from tests.support import as_subclass


def test_the_users_own_processors_and_subclasses_are_passed_over():
    built, given, subclass = (transformers.LogitNormalization() for _ in range(3))
    assert list(default_processors([given, built, as_subclass(subclass)], [given])) == [("LogitNormalization", built)]
    assert len(list(default_processors([built], None))) == 1


@pytest.mark.parametrize(("beams", "sequences", "rows"), [(None, None, 1), (3, 2, 3), (1, 2, 2)])
def test_the_rows_for_each_input(beams, sequences, rows):
    config = transformers.GenerationConfig()
    config.num_beams, config.num_return_sequences = beams, sequences
    assert rows_per_input(config) == rows

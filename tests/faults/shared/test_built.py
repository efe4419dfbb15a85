"""Only what generate() built may be changed."""

import pytest
import transformers

from genfix.faults.processors.built import built_by_stock, rows_for_each_input
from tests.support import (
    as_subclass,
)


def test_the_users_own_processors_and_subclasses_are_passed_over():
    built, given, subclass = (transformers.LogitNormalization() for _ in range(3))
    assert list(built_by_stock([given, built, as_subclass(subclass)], [given])) == [("LogitNormalization", built)]
    assert len(list(built_by_stock([built], None))) == 1


@pytest.mark.parametrize(("beams", "sequences", "rows"), [(None, None, 1), (3, 2, 3), (1, 2, 2)])
def test_the_rows_for_each_input(beams, sequences, rows):
    config = transformers.GenerationConfig()
    config.num_beams, config.num_return_sequences = beams, sequences
    assert rows_for_each_input(config) == rows

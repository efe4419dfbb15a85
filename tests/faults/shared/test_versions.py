"""Comparisons of releases."""

import transformers

from genfix.support.versions import dynamic_cache_takes_a_config, is_before, precedes
from tests.support import within


def test_a_release_does_not_precede_itself_and_a_development_build_counts_as_its_release():
    assert [precedes(version, "4.50.0") for version in ("4.9.0", "4.50.0.dev0", "4.50.0")] == [True, False, False]
    assert (is_before("99"), is_before(transformers.__version__)) == (True, False)


def test_a_probe_agrees_with_the_release_that_it_stands_for():
    assert dynamic_cache_takes_a_config() is within("4.56.0")

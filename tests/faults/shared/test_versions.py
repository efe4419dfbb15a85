"""Comparisons of releases."""

import transformers

from genfix.support.versions import is_before, precedes


def test_a_release_does_not_precede_itself_and_a_development_build_counts_as_its_release():
    assert [precedes(version, "4.50.0") for version in ("4.9.0", "4.50.0.dev0", "4.50.0")] == [True, False, False]
    assert (is_before("99"), is_before(transformers.__version__)) == (True, False)

"""A stop travels from the constructor or the call to `_forward`."""

import pytest

from genfix import toys
from genfix.engine.catalog import PATCHES
from genfix.support.pipelines import construction
from genfix.support.pipelines.stop_sequence import INIT_STOP_ATTRIBUTE, may_have_lost_its_stop

FIX = f"{PATCHES['pipeline-stop-sequence'].home}.fix"


@pytest.mark.parametrize(
    ("eos", "was_seen", "has_a_stop", "is_in_doubt"),
    [(0, False, False, True), (None, False, False, False), (0, True, False, False), (0, False, True, False)],
)
def test_an_eos_may_be_a_lost_stop_unless_a_patch_saw_the_constructor(eos, was_seen, has_a_stop, is_in_doubt):
    pipe = toys.pipeline(toys.random_model())
    pipe._forward_params["eos_token_id"] = eos
    if was_seen:
        construction.record(FIX, pipe)
    if has_a_stop:
        setattr(pipe, INIT_STOP_ATTRIBUTE, {})
    assert may_have_lost_its_stop(FIX, pipe) is is_in_doubt

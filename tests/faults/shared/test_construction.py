"""A pipeline remembers which patches saw its constructor."""

import genfix
from genfix import toys
from genfix.engine.catalog import PATCHES
from genfix.support.pipelines import construction

PATCH = "pipeline-return-tensors"
FIX = f"{PATCHES[PATCH].home}.fix"


def test_a_hit_is_counted_only_for_a_patch_that_acted_there():
    pipe, before = toys.pipeline(toys.scripted_model("is blue")), genfix.hits()[PATCH]
    assert construction.was_made_without(FIX, pipe)
    for has_acted in (False, True):
        construction.record(FIX, pipe, has_acted=has_acted)
        construction.hit_if_it_acted(FIX, pipe)
        assert not construction.was_made_without(FIX, pipe)
        assert genfix.hits()[PATCH] == before + has_acted

"""An attribute that a fix gives to a class lasts as long as its patch."""

from genfix.support.switched_on import add_until_reverted, remove_additions

PATCH, FIX = "picture-positions", "genfix.faults.multimodal.picture_positions.own_deltas"


def test_an_addition_stays_while_its_patch_is_on_and_never_replaces_an_attribute():
    class Model:
        own = "the class's"

    for name in ("own", "added"):
        add_until_reverted(FIX, Model, name, "the fix's")
    remove_additions(frozenset([PATCH]))
    assert (Model.own, Model.added) == ("the class's", "the fix's")
    for _ in range(2):
        remove_additions(frozenset(["token-healing"]))
        assert (Model.own, hasattr(Model, "added")) == ("the class's", False)

import pytest
import transformers

import genfix
from tests.processes import python
from tests.support import needs


def test_it_names_what_is_needed_and_off_and_switches_nothing():
    before = genfix.apply(skip=["renormalize-mask", "guidance-rows", "draft-sampling"])
    with pytest.raises(genfix.PatchError, match=r"guidance-rows, renormalize-mask \(off") as caught:
        genfix.require()
    assert ("draft-sampling" in str(caught.value)) == needs("draft-sampling")
    assert genfix.status() == before
    genfix.require(only=["length-decay-mask"])
    genfix.apply()
    genfix.require()


def test_the_kill_switch_fails_it(monkeypatch):
    monkeypatch.setenv("GENFIX_SKIP", "renormalize-mask")
    genfix.apply()
    with pytest.raises(genfix.PatchError, match=r"renormalize-mask \(off: GENFIX_SKIP"):
        genfix.require()


def test_an_unsupported_patch_fails_it(monkeypatch):
    monkeypatch.setattr(transformers.LogitNormalization, "__call__", lambda self, logits: logits)
    monkeypatch.setattr("genfix.engine.problems._warned", set())
    with pytest.warns(genfix.GenfixWarning):
        genfix.apply()
    with pytest.raises(genfix.PatchError, match=r"renormalize-mask \(unsupported"):
        genfix.require()


def test_an_unknown_name_is_an_error():
    with pytest.raises(ValueError, match="did you mean"):
        genfix.require("beam-don-mask")


def test_a_patch_that_waits_for_its_module_passes():
    python("""
        import sys, genfix
        genfix.apply()
        genfix.require()
        assert genfix.status()["whisper-thresholds"].state == "pending"
        assert not any("whisper" in name for name in sys.modules if name.startswith("transformers."))
    """)

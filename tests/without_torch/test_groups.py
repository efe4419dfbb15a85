import json

import pytest

import genfix
from genfix import startup
from genfix.cli import main
from genfix.engine import EFFECTS, VERSIONS
from genfix.engine.catalog import PATCHES
from genfix.engine.selection import from_variable, select
from tests.processes import ROOT


def test_the_effects_divide_the_catalogue():
    assert sorted(name for effect in EFFECTS for name in select(effect)) == sorted(PATCHES)
    assert select(skip=["Crashes", " fields"]) == select("outputs")


@pytest.mark.parametrize(
    ("version", "files"), [("0.1.0", ["interface.txt"]), ("0.2.0", ["interface.txt", "interface-0.2.0.txt"])]
)
def test_a_version_means_the_patches_that_it_had(version, files):
    facts = [
        line.split() for name in files for line in (ROOT / "tests/compat/released" / name).read_text().splitlines()
    ]
    assert select(version) == {fact[1] for fact in facts if fact[0] == "patch"}


def test_this_version_is_a_group_and_has_every_patch():
    assert VERSIONS[-1] == genfix.__version__
    assert select(genfix.__version__) == PATCHES.keys()


def test_a_variable_takes_groups_beside_names():
    names, complaints = from_variable("GENFIX", "crashes, beam_done_mask,feilds")
    assert names == select(["crashes", "beam-done-mask"])
    assert complaints == ["GENFIX names an unknown group 'feilds'; did you mean 'fields'?"]


def test_a_name_that_is_close_to_none_gets_no_suggestion():
    with pytest.raises(ValueError, match="unknown patch or group 'banana'") as caught:
        select("banana")
    assert "did you mean" not in str(caught.value)


def test_each_companion_is_another_patch():
    assert all(set(patch.companions) <= PATCHES.keys() - {name} for name, patch in PATCHES.items())


def test_the_gate_of_a_stage_and_the_record_in_status(capsys, monkeypatch):
    monkeypatch.setenv("GENFIX", "crashes")
    monkeypatch.setattr(startup, "routes", ["genfix.pth"])
    check = ["status", "--json", "--release", "4.57.6", "--check"]
    assert main([*check, "--only", "crashes"]) == 0
    entry = json.loads(capsys.readouterr().out)["patches"]["pipeline-stop-strings"]
    assert (entry["effect"], entry["added_in"], 34571 in entry["upstream"]) == ("crashes", "0.2.0", True)
    assert "pipeline-padding-side" in set(entry["companions"]) & set(entry["missing_companions"])
    assert "stop-strings-short" in set(entry["companions"]) - set(entry["missing_companions"])  # 4.57 lacks its fault.
    assert [main(check), main([*check, "--only", "crashes,fields"]), main([*check, "--only", "stage"])] == [1, 1, 2]

import json

import pytest
import torch
import transformers

import genfix
from genfix.cli import main
from genfix.engine import releases
from genfix.engine.catalog import PATCHES
from genfix.faults.logits_processors.renormalize_mask import fix as renormalize_mask
from genfix.verify.doctor import examine
from tests.support import RELEASE, needs, shows_the_example

MET_BY_EVERY_CALL = ("asr-num-frames", "whisper-no-speech-input", "pipeline-audio-tokens")  # on their releases


def doctor(capsys, *arguments):
    exit_status = main(["doctor", "--json", *arguments])
    return exit_status, {
        name: entry["verdict"] for name, entry in json.loads(capsys.readouterr().out)["patches"].items()
    }


@pytest.mark.parametrize("name", PATCHES)
def test_each_patch_alone_does_what_the_catalogue_says(name):
    gap = PATCHES[name].not_covered
    expected = "not-covered" if gap and releases.includes(gap.releases, RELEASE) else "not affected"
    genfix.apply("renormalize-mask")
    before, random_state = genfix.status()["renormalize-mask"], torch.get_rng_state()
    hits = genfix.hits()[name]
    (finding,) = examine(frozenset([name]), beside=frozenset(MET_BY_EVERY_CALL) - {name})
    assert (genfix.hits()[name] > hits) == needs(name)
    assert finding.verdict == ("fixed" if needs(name) else expected), finding
    assert shows_the_example(finding), finding.checks[0]
    assert genfix.status()["renormalize-mask"] == before
    assert torch.equal(torch.get_rng_state(), random_state)


def test_the_text_shows_both_values(capsys):
    assert main(["doctor", "Renormalize_Mask"]) == 0
    assert "renormalize-mask: fixed" in (text := capsys.readouterr().out)
    assert "stock    'nan'\n    patched  '-inf'" in text


def test_a_fault_that_stays_is_a_failure(capsys, monkeypatch):
    monkeypatch.setenv("GENFIX_SKIP", "renormalize-mask")
    assert doctor(capsys, "renormalize-mask") == (1, {"renormalize-mask": "still wrong"})


def test_verdicts_come_from_running_not_from_the_table(capsys, monkeypatch):
    monkeypatch.setattr(transformers.LogitNormalization, "__call__", lambda self, input_ids, scores: scores)
    assert doctor(capsys, "renormalize-mask") == (0, {"renormalize-mask": "not affected"})
    monkeypatch.setattr(renormalize_mask, "normalize", lambda stock, self, input_ids, scores: scores * 0)
    assert doctor(capsys, "renormalize-mask") == (1, {"renormalize-mask": "made worse"})


def test_an_unknown_name_is_bad_usage(capsys):
    assert main(["doctor", "beam-don-mask"]) == 2
    assert "did you mean 'beam-done-mask'" in capsys.readouterr().err


@pytest.mark.parametrize(("variable", "is_off"), [("", False), ("outputs", False), ("crashes", True), ("0", True)])
def test_it_says_if_a_fixed_patch_is_off_under_the_variable(capsys, monkeypatch, variable, is_off):
    monkeypatch.setenv("GENFIX", variable)
    assert main(["doctor", "renormalize-mask"]) == main(["doctor", "renormalize-mask", "--json"]) == 0
    text, brace, rest = capsys.readouterr().out.partition("{")
    assert ("off under this GENFIX" in text) == is_off
    assert json.loads(brace + rest)["patches"]["renormalize-mask"]["off_under_genfix"] == is_off

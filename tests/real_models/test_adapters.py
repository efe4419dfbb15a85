"""PEFT's adapters, on toys. They are here because this session installs PEFT."""

import json

import peft
import pytest
import transformers

import genfix
from genfix import toys
from genfix.cli import main
from tests.support import needs


@pytest.fixture
def adapter(tmp_path):
    toys.random_model("t5", seed=4).save_pretrained(tmp_path / "base")
    toys.tokenizer().save_pretrained(tmp_path / "base")
    base = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "base")
    config = peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=2, lora_alpha=32, init_lora_weights=False)
    peft.get_peft_model(base, config).save_pretrained(tmp_path / "adapter")
    return tmp_path / "adapter"


def test_the_doctor_loads_an_adapters_folder_so_that_the_patches_reach_it(adapter, capsys):
    assert main(["doctor", "--model", str(adapter), "--json"]) == 0
    batch = json.loads(capsys.readouterr().out)["laws"]["batch"]
    assert batch["patches"] == ["cross-attention-mask"] * needs("cross-attention-mask")


def test_compare_runs_the_adapter_and_not_its_base(adapter, tmp_path, capsys):
    (tmp_path / "prompts").write_text("blue sky\none two three four five\nyes\n")
    texts = []
    for folder in (adapter, tmp_path / "base"):
        assert main(["compare", str(folder), str(tmp_path / "prompts"), "--json"]) == 0
        texts.append([entry["patched"] for entry in json.loads(capsys.readouterr().out)["results"]])
    assert texts[0] != texts[1]


@pytest.mark.parametrize("patch", ["cross-attention-mask", "embeds-one-token"])
def test_strict_finds_an_adapter_that_was_made_too_early(patch):
    def make():
        return peft.get_peft_model(toys.random_model("t5"), peft.LoraConfig(task_type="SEQ_2_SEQ_LM", r=2))

    early = make()
    genfix.apply()
    if needs(patch):
        with pytest.raises(genfix.PatchError, match=f"a PeftModelForSeq2SeqLM, before {patch}"):
            genfix.require(only=patch, strict=True)
    early = make()
    genfix.require(only=patch, strict=True)
    del early

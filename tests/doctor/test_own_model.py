"""`genfix doctor --model`"""

import json

import pytest
import transformers

from genfix import toys
from genfix.cli import main
from genfix.toys import speech as speech_toys
from genfix.toys import vision as vision_toys
from genfix.toys.pipelines import seeded_model
from genfix.verify.model_doctor import examine_model
from tests.faults.caches.calls import model_of
from tests.support import needs, since, within


@pytest.fixture
def doctor(tmp_path, capsys):
    def run(model, *flags):
        model.save_pretrained(tmp_path)
        capsys.readouterr()
        exit_status, out = main(["doctor", "--model", str(tmp_path), *flags]), capsys.readouterr().out
        return exit_status, json.loads(out)["laws"] if "--json" in flags else out

    return run


def test_a_jamba_is_corrected_and_without_genfix_is_silently_wrong(doctor, monkeypatch):
    exit_status, out = doctor(model_of("jamba"))
    assert (exit_status, "second turn: corrected by recurrent-turn" in out) == (0, True)
    monkeypatch.setenv("GENFIX_SKIP", "all")
    exit_status, laws = doctor(model_of("jamba"), "--json")
    assert (exit_status, laws["second turn"]["verdict"], laws["cache"]["verdict"]) == (1, "silently wrong", "right")


def test_an_rwkv_ignores_padding_and_the_doctor_says_what_to_avoid(doctor):
    config = transformers.RwkvConfig(vocab_size=24, hidden_size=16, num_hidden_layers=2)
    exit_status, out = doctor(seeded_model(transformers.RwkvForCausalLM, config))
    assert (exit_status, "batch: silently wrong" in out, "Send prompts one at a time." in out) == (1, True, True)


@pytest.mark.parametrize(("kind", "dtype"), [("gpt2", "float32"), ("llama", "bfloat16"), ("t5", "float32")])
def test_a_sound_model_passes_whatever_its_generation_config_says(doctor, kind, dtype):
    model = toys.random_model(kind)
    model.generation_config.update(do_sample=True, temperature=0.5, repetition_penalty=2.0)
    exit_status, laws = doctor(model, "--json", "--dtype", dtype)
    assert exit_status == 0
    assert {law["verdict"] for law in laws.values()} <= {"right", "corrected", "not applicable"}


def test_a_model_that_does_not_load_gets_one_line_and_its_code_does_not_run(tmp_path, capsys):
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert main(["doctor", "--model", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert ("--trust-remote-code" in line, (tmp_path / "ran").exists()) == (True, False)
    assert main(["doctor", "--dtype", "float16"]) == 2


def test_a_whisper_has_its_own_laws(doctor):
    model = speech_toys.whisper()
    model.config.update({"d_model": 16, "decoder_ffn_dim": 16, "decoder_attention_heads": 2})
    deaf = seeded_model(transformers.WhisperForConditionalGeneration, model.config)
    deaf.generation_config = model.generation_config
    exit_status, laws = doctor(deaf, "--json")
    assert (exit_status, list(laws)) == (0, ["batch", "cache", "beams", "long files"])
    assert {law["verdict"] for law in laws.values()} <= {"right", "corrected"}, laws
    assert ("whisper-no-speech-input" in laws["long files"]["patches"]) == needs("whisper-no-speech-input")


def test_a_whisper_whose_cache_is_wrong_is_found():
    config = speech_toys.whisper().config
    config.update({"d_model": 16, "decoder_ffn_dim": 16})
    model = seeded_model(transformers.WhisperForConditionalGeneration, config)
    model.generation_config = speech_toys.whisper().generation_config
    model.model.decoder.layer_norm.register_forward_hook(
        lambda _, __, states: states.flip(-1) if states.shape[1] == 1 else states
    )
    verdicts = {finding.law.name: finding.verdict for finding in examine_model(model, frozenset())}
    assert (verdicts["batch"], verdicts["cache"]) == ("right", "silently wrong")


def test_a_model_that_it_cannot_take_gets_one_line_that_points_to_a_function(tmp_path, capsys):
    transformers.ViTConfig().save_pretrained(tmp_path)
    assert main(["doctor", "--model", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "is a vit model" in line
    assert "module:function" in line


@since("4.49.0")
def test_a_model_that_sees_is_checked_with_pictures(doctor, tmp_path, monkeypatch):
    pipe = vision_toys.image_text()
    pipe.model.resize_token_embeddings(len(toys.VOCABULARY), mean_resizing=False)
    pipe.processor.save_pretrained(tmp_path)
    exit_status, laws = doctor(pipe.model, "--json")
    assert {law["verdict"] for law in laws.values()} <= {"right", "corrected"}, laws
    patch = "picture-history" if within("5.0.0") else "picture-after-cache"
    assert (exit_status, laws["second turn"]["patches"]) == (0, [patch])
    assert ("picture-rows" in laws["beams"]["patches"]) is not within("5.19.0")
    monkeypatch.setenv("GENFIX_SKIP", "all")
    assert doctor(pipe.model, "--json")[1]["cached start"]["verdict"] == (
        "right" if within("5.0.0") else "silently wrong"
    )


@since("4.49.0")
def test_a_model_that_sees_and_lacks_its_processor_gets_one_line(tmp_path, capsys):
    vision_toys.image_text().model.save_pretrained(tmp_path)
    capsys.readouterr()
    assert main(["doctor", "--model", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "its processor is missing" in line

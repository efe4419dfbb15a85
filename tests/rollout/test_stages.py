"""Takes a small service through the commands of docs/deployment.md, as they are typed there."""

import json
import re

import pytest

from tests.processes import ROOT

PAGE = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
SERVICE = """
import functools, os
import genfix

OPTIONS = {
    "crash": {"stop_strings": ["sky"]},
    "field": {"return_dict_in_generate": True, "output_scores": True, "num_beams": 2},
    "output": {"stop_sequence": "green sea"},
    "plain": {},
}

@functools.cache
def pipeline():
    from genfix import toys
    pipe = toys.pipeline(toys.scripted_model("yes : green sky , sea </s>"))
    genfix.require(only=os.environ["GENFIX"].split(","), strict=True)
    return pipe

def respond(prompt):
    try:
        (record,) = pipeline()("yes", do_sample=False, max_new_tokens=6, **OPTIONS[prompt])
    except ValueError:
        return "error"
    return [record["generated_text"], "scores" in record]

def answer(prompts):
    return list(map(respond, prompts))
"""
FILES = {"service.py": SERVICE, "prompts.csv": "id,prompt\n1,crash\n2,field\n3,output\n4,plain\n"}


def commands(words):
    (block,) = [text for text in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL) if words in text]
    return [line for line in block.splitlines() if not line.startswith("#")]


@pytest.mark.parametrize(
    ("stage", "groups", "changes"),
    [
        (1, "crashes", {"crash": ["pipeline-stop-strings"]}),
        (2, "crashes,fields", {"field": ["pipeline-metadata"]}),
        (3, "crashes,fields,outputs", {"output": ["pipeline-stop-sequence"]}),
    ],
)
def test_a_stage_shows_only_its_own_changes_and_its_gates_pass(run, stage, groups, changes):
    compare, gate = commands(f"# Stage {stage}")
    result = run(f"{compare} --json", FILES)
    assert result.returncode == 0, result.stderr
    assert {
        entry["prompt"]: entry["patches"] for entry in json.loads(result.stdout)["results"] if entry["changed"]
    } == changes
    assert run(gate).returncode == 0
    assert run(f"GENFIX={groups} python -c 'import service; service.pipeline()'").returncode == 0
    # The stage before does not pass this stage's gate.
    assert run(re.sub(r"GENFIX=\S+", f"GENFIX={groups.rpartition(',')[0]}", gate)).returncode == 1


def test_the_upgrade_and_the_way_back(run):
    for command in (*commands("> before.json"), *commands("--against"), *commands("GENFIX_SKIP=outputs")):
        result = run(command, FILES)
        assert result.returncode == 0, (command, result.stdout, result.stderr)
    assert run(f"GENFIX_SKIP=outputs {commands('--against')[0]}").returncode == 1
    frozen = run(commands("> before.json")[0].replace("0.3.6", "0.1.0"))
    assert (frozen.returncode, "asr-resample" in frozen.stderr) == (1, True)


def test_the_doctor_on_a_folder(run):
    run("python -c \"from genfix import toys; toys.random_model().save_pretrained('model')\"")
    result = run(*commands("doctor --model"))
    assert (result.returncode, "second turn" in result.stdout) == (0, True)

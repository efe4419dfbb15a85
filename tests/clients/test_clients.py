import json
from pathlib import Path

import pytest

from tests.installs.environment import Environment

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def clients(tmp_path_factory, wheel):
    environment = Environment(tmp_path_factory.mktemp("clients"), with_torch=True)
    environment.pip("install", "--no-compile", "--requirement", HERE / "requirements.txt", wheel)
    return environment


def stock_and_patched(clients, program, **variables):
    runs = [clients.run("python", HERE / "programs" / program, GENFIX=value, **variables) for value in (None, "1")]
    return [json.loads(run.stdout.splitlines()[-1]) for run in runs]


def test_an_older_trl_samples_as_asked_and_so_trains_other_weights(clients, tmp_path):
    clients.pip("install", "--no-deps", "--target", tmp_path, "trl==0.25.1")
    stock, patched = stock_and_patched(clients, "grpo.py", PYTHONPATH=tmp_path)
    assert stock["sampling"] == {"temperature": 0.6, "top_p": 0.9}
    assert patched["sampling"] == {"temperature": 1.0, "top_p": 1.0}
    assert stock["weights"] != patched["weights"]


def test_a_newer_trl_trains_the_same_weights(clients):
    stock, patched = stock_and_patched(clients, "grpo.py")
    assert stock == patched
    assert patched["sampling"] == {"temperature": 1.0, "top_p": 1.0}


def test_peft_obeys_a_config_and_keeps_its_other_answers(clients):
    stock, patched = stock_and_patched(clients, "lora.py")
    assert (patched["sampled"], patched["greedy"]) == (stock["sampled"], stock["greedy"])
    assert stock["by config"] != patched["by config"] == stock["greedy"]


def test_langchain_gets_the_greedy_text_that_it_asked_for(clients):
    stock, patched = stock_and_patched(clients, "chain.py")
    assert len(set(stock["answers"])) > 1
    assert set(patched["answers"]) == {stock["greedy"]}


def test_lm_eval_keeps_its_scores_and_penalises_a_batch_as_each_prompt_alone(clients):
    stock, patched = stock_and_patched(clients, "harness.py")
    assert (patched["likelihoods"], patched["greedy"]) == (stock["likelihoods"], stock["greedy"])
    assert stock["penalised"] != patched["penalised"] == stock["penalised alone"]

"""Each run of a function is a new interpreter, so these tests are few."""

import json

import pytest

from genfix.cli import main
from tests.support import needs

APP = """
import functools, os, time
import genfix

print("loading")
genfix.apply()
genfix.require()
TEXT = "no function"
history = []

@functools.cache
def pipeline():
    from genfix import toys
    from genfix.toys.pipelines import make
    model = toys.scripted_model("yes : green sky , sea </s>")
    return make("text-generation", model, tokenizer=toys.tokenizer(), stop_sequence="green sea")

def lazy(prompts):
    return [records[0]["generated_text"] for records in pipeline()(prompts, do_sample=False, max_new_tokens=8)]

def banned(prompts):
    from genfix import toys
    print("answering")
    history.append(prompts)
    model = toys.scripted_model(choices={"yes": {"</s>": 5, "maybe": 4}}, pad=toys.EOS)
    texts = toys.answers(model, *prompts, no_repeat_ngram_size=1, max_new_tokens=1)
    return [{"text": (word for word in [text]), "calls": len(history)} for text in texts]

def timed(prompts):
    with open("calls", "a") as file:
        file.write(".")
    return [time.time_ns() for _ in prompts]

def broken(prompts):
    raise KeyError("lost")

def short(prompts):
    return prompts[1:]

def dies(prompts):
    if not os.fork():  # This helper outlives the process, until the test has seen that end.
        while os.path.exists("prompts"):
            time.sleep(0.1)
    os._exit(3)

def large(prompts):
    import torch, types
    return [types.SimpleNamespace(ids=torch.arange(2000) == int(os.environ["PLACE"])) for _ in prompts]

def upper(prompts):
    return map(str.upper, prompts)
"""


@pytest.fixture
def compare(tmp_path, capsys, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "app.py").write_text(APP)
    monkeypatch.chdir(tmp_path)

    def run(name, *flags, prompts="yes\none two\n"):
        (tmp_path / "prompts").write_text(prompts)
        return main(["compare", f"shop.app:{name}", "prompts", *flags]), *capsys.readouterr()

    return run


def test_a_service_with_its_own_gate_a_history_and_streams_is_compared_as_it_would_run(compare):
    exit_status, out, err = compare(
        "banned", "--json", "--check", "--batch-size", "2", prompts="no\nno\nyes\none two\n"
    )
    result = json.loads(out)
    *_, changed, unchanged = ([entry[key] for key in ("stock", "patched", "patches")] for entry in result["results"])
    assert changed == [{"text": ["maybe"], "calls": 2}, {"text": ["</s>"], "calls": 2}, ["penalty-padding"]]
    assert (exit_status, unchanged[2], result["summary"]["changed"]) == (1, [], 1)
    assert "pipeline-metadata" in result["summary"]["unreached"]
    assert err.startswith("genfix: run 1 of shop.app:banned, the baseline: 0/4 prompts")


def test_a_pipeline_that_is_built_at_the_first_request_is_built_on_each_side(compare):
    (entry,) = json.loads(compare("lazy", "--json", "--only", "pipeline-stop-sequence", prompts="yes")[1])["results"]
    assert entry["patches"] == ["pipeline-stop-sequence"] * needs("pipeline-stop-sequence")
    assert entry["patched"].endswith("green sky, sea")


def test_a_result_that_does_not_repeat_blames_no_patch_and_stops(compare, tmp_path):
    exit_status, out, _ = compare("timed", "--json", "--check")
    summary = json.loads(out)["summary"]
    assert (exit_status, summary["stock_repeats"], summary["patches"]) == (1, False, {})
    assert (tmp_path / "calls").read_text() == "..."


def test_against_sees_a_change_that_a_repr_leaves_out(compare, tmp_path, monkeypatch):
    monkeypatch.setenv("PLACE", "500")
    (tmp_path / "earlier").write_text(compare("large", "--json")[1])
    assert compare("large", "--check", "--against", "earlier")[0] == 0
    monkeypatch.setenv("PLACE", "501")
    assert compare("large", "--check", "--against", "earlier")[0] == 1


def test_a_function_that_always_raises_is_no_success(compare):
    exit_status, out, err = compare("broken")
    assert (exit_status, out.count("raises KeyError: 'lost'"), "raises on every prompt" in err) == (1, 4, True)


def test_a_function_that_reaches_no_patch_is_no_all_clear_and_what_it_does_not_get_is_named(compare):
    flags = ("--check", "--only", "penalty-padding", "--dtype", "float16")
    exit_status, out, err = compare("upper", *flags, prompts='{"prompt": "a", "num_beams": 2}')
    assert exit_status == 1
    assert "Not reached, and so not compared: 1 of 1 patches." in out
    assert out.endswith("0 of 1 outputs change, but the run reached no selected patch\n")
    assert "key 'num_beams' is not used" in err
    assert "--dtype not used" in err


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing", "has no attribute 'missing'"),
        ("TEXT", "is a str"),
        ("short", "returned 1 results for 2 prompts"),
        ("dies", "ended after 0 of 2 prompts, with status 3"),
    ],
)
def test_a_wrong_function_gets_one_line(compare, tmp_path, name, cause):
    exit_status, out, err = compare(name)
    (tmp_path / "prompts").unlink()
    assert (exit_status, out) == (2, "")
    assert cause in err.splitlines()[-1]

import json
import sys

import pytest

from genfix.cli import main
from tests.support import needs

APP = """
import sys
from genfix import toys
print("loading")
SCRIPT = "yes : green sky , sea </s>"
BUILT = toys.transformers.pipeline(
    "text-generation", toys.scripted_model(SCRIPT), tokenizer=toys.tokenizer(), device="cpu", stop_sequence="green sea"
)

def banned(prompts):
    print("answering")
    model = toys.scripted_model(choices={"yes": {"</s>": 5, "maybe": 4}}, pad=toys.EOS)
    return [{"text": text} for text in toys.answers(model, *prompts, no_repeat_ngram_size=1, max_new_tokens=1)]

def seeded_model(prompts):
    return [records[0]["generated_text"] for records in BUILT(prompts, do_sample=False, max_new_tokens=8)]

def broken(prompts):
    banned(prompts)
    raise KeyError("lost")

def short(prompts):
    return prompts[1:]

def upper(prompts):
    return map(str.upper, prompts)
"""


@pytest.fixture
def compare(tmp_path, capsys, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "app.py").write_text(APP)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(name, *flags, prompts="yes\none two\n"):
        (tmp_path / "prompts").write_text(prompts)
        return main(["compare", f"shop.app:{name}", "prompts", *flags]), *capsys.readouterr()

    yield run
    for name in ("shop", "shop.app"):
        sys.modules.pop(name, None)


def test_json_is_as_for_a_model_whatever_the_function_prints(compare):
    exit_status, out, _ = compare("banned", "--json", "--check")
    result = json.loads(out)
    first, second = ([entry[key] for key in ("stock", "patched", "patches")] for entry in result["results"])
    assert (exit_status, first, second[2]) == (1, [{"text": "maybe"}, {"text": "</s>"}, ["penalty-padding"]], [])
    assert "pipeline-metadata" in result["summary"]["unreached"]


def test_a_pipeline_that_the_module_builds_is_built_stock_and_patched(compare):
    (entry,) = json.loads(compare("built", "--json", prompts="yes")[1])["results"]
    assert entry["patched"] == "yes: green sky, sea"
    assert entry["patches"] == ["pipeline-stop-sequence"] * needs("pipeline-stop-sequence")


def test_an_exception_is_shown_and_is_no_all_clear(compare):
    exit_status, out, _ = compare("broken")
    assert (exit_status, out.count("raises KeyError: 'lost'")) == (0, 4)
    assert compare("broken", "--check")[0] == 1


def test_a_function_that_reaches_no_patch_is_no_all_clear(compare):
    exit_status, out, _ = compare("upper", "--check", "--only", "penalty-padding")
    assert exit_status == 1
    assert "Not reached, and so not compared: penalty-padding." in out
    assert out.endswith("0 of 2 outputs change, but the run reached no selected patch\n")


def test_what_the_function_does_not_get_is_named(compare):
    err = compare("upper", "--dtype", "float16", prompts='{"prompt": "a", "num_beams": 2}')[2]
    assert "key 'num_beams' is not used" in err
    assert "--dtype not used" in err


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "has no attribute 'missing'"), ("SCRIPT", "is a str"), ("short", "returned 1 results for 2 prompts")],
)
def test_a_wrong_function_gets_one_line(compare, name, cause):
    exit_status, out, err = compare(name)
    assert (exit_status, out) == (2, "")
    assert cause in err.splitlines()[-1]

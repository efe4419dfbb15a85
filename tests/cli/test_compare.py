import io
import json
import sys

import pytest
import torch
import transformers

from genfix import toys
from genfix.cli import main
from genfix.verify.model import Model
from tests import processes
from tests.compat.stored import RELEASED
from tests.support import needs, since

TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
BAN = {"no_repeat_ngram_size": 1, "max_new_tokens": 2}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """After "yes" the model ends, unless EOS is banned for being the padding. After "no", it says "!" and ends."""
    folder = tmp_path_factory.mktemp("model")
    model = toys.scripted_model(
        "maybe <0x1B> </s>",
        "three four five",
        "no ! </s>",
        choices={"yes": {"</s>": 5, "maybe": 4}, "sea": {"</s>": 5, "<s>": 4}},
        pad=toys.EOS,
    )
    model.config.max_position_embeddings = 8
    # A loaded Llama has its norm back. A large epsilon and weight make that an identity.
    model.config.rms_norm_eps = 1e8
    state = {**model.state_dict(), "model.norm.weight": torch.full((model.config.hidden_size,), 1e4)}
    model.save_pretrained(folder, state_dict=state)
    toys.tokenizer(chat_template=TEMPLATE).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def compare(folder, tmp_path, capsys):
    def run(prompts, *flags, options=BAN, model=folder):
        (tmp_path / "prompts").write_text(prompts)
        options = options if isinstance(options, str) else json.dumps(options)
        capsys.readouterr()
        return main(["compare", model, str(tmp_path / "prompts"), "--options", options, *flags]), *capsys.readouterr()

    return run


@pytest.fixture
def generations(monkeypatch):
    calls, generate = [], Model.generate
    monkeypatch.setattr(Model, "generate", lambda *arguments: calls.append(arguments[1]) or generate(*arguments))
    return calls


def test_a_change_is_marked_escaped_and_attributed(compare):
    exit_status, out, err = compare("yes\none two three\n")
    assert (exit_status, err) == (0, "")
    assert "line 1: yes\n  stock    [>>]maybe\\x1b\n  patched  [>>]\n  by       penalty-padding\n" in out
    assert "not the pipeline's" in out
    assert out.endswith("1 of 2 outputs change: penalty-padding 1\n")


def test_json_has_an_entry_for_each_prompt_in_order(compare):
    chat = [{"role": "user", "content": "one two three"}]
    exit_status, out, _ = compare(
        f'"yes"\n{json.dumps({"messages": chat})}\n"no"\n', "--json", "--check", "--limit", "2"
    )
    result = json.loads(out)
    assert (exit_status, list(result)) == (1, ["versions", "summary", "results"])
    assert [[entry[key] for key in ("prompt", "stock", "patched", "patches")] for entry in result["results"]] == [
        ["yes", "maybe\x1b", "", ["penalty-padding"]],
        [chat, "four five", "four five", []],
    ]


@pytest.mark.parametrize("flags", [("--skip", "penalty-padding"), ("--only", "guidance-rows,beam-pad-fill")])
def test_only_and_skip(compare, flags):
    exit_status, out, _ = compare("yes\none two three\n", "--check", *flags)
    assert (exit_status, out.splitlines()[-1]) == (0, "0 of 2 outputs change")


def test_genfix_skip_is_not_passed_over_in_silence(compare, monkeypatch):
    monkeypatch.setenv("GENFIX_SKIP", "penalty-padding")
    assert "keeps these patches out of the comparison: penalty-padding" in compare("yes")[2]


def test_an_unchanged_batch_costs_two_generations_also_when_sampling(compare, generations):
    options = {"do_sample": True, "temperature": 20.0, "max_new_tokens": 3, "num_return_sequences": 2}
    exit_status, out, _ = compare(
        "one\ntwo\nthree\n", "--batch-size", "1", "--check", "--dtype", "float64", options=options
    )
    assert (exit_status, len(generations)) == (0, 2 * 3)
    assert "does not repeat" not in out


def test_a_stock_crash_is_a_result(compare):
    options = {
        "do_sample": True,
        "min_new_tokens": 3,
        "max_new_tokens": 4,
        "exponential_decay_length_penalty": [0, 1e300],
    }
    exit_status, out, _ = compare("yes\n", "--json", options=options)
    (entry,) = json.loads(out)["results"]
    assert (exit_status, entry["stock"], entry["patches"]) == (0, None, ["length-decay-mask"])
    assert "Error" in entry["stock_error"]


@since("4.50.0")
def test_padding_ids_are_counted_apart(compare):
    options = {"num_beams": 2, "pad_token_id": 0, "length_penalty": 0.0, "max_new_tokens": 2}
    exit_status, out, _ = compare("yes\nno\n", "--check", options=options)
    assert (exit_status, needs("beam-pad-fill")) == (0, True)
    assert out.endswith("Only the padding ids differ in 1 of 2: beam-pad-fill 1\n0 of 2 outputs change\n")


def test_a_change_of_special_tokens_is_shown_and_is_no_padding(compare):
    exit_status, out, _ = compare("sea\none two\n", "--check", options={**BAN, "max_new_tokens": 1})
    assert exit_status == 1
    assert "line 1: sea\n  stock    [>>]<s>\n  patched  [>>]\n  by       penalty-padding\n" in out


def test_prompts_are_padded_with_the_id_in_the_options(compare):
    exit_status, out, _ = compare("yes\none two three\n", "--check", options={**BAN, "pad_token_id": toys.PAD})
    assert (exit_status, out.splitlines()[-1]) == (0, "0 of 2 outputs change")


@since("4.57.0")  # Earlier, stock cannot heal with the toy tokenizer.
def test_token_healing_gets_its_tokenizer(compare):
    exit_status, _, err = compare("no\none two no\n", options={"token_healing": True, "max_new_tokens": 2})
    assert (exit_status, err) == (0, "")


def test_a_late_failure_keeps_the_results_before_it(compare, tmp_path):
    toys.random_model(eos=None).save_pretrained(tmp_path / "short")
    toys.tokenizer().save_pretrained(tmp_path / "short")
    prompts = "yes\n" + " ".join(["no"] * 128)
    exit_status, out, err = compare(prompts, "--json", "--batch-size", "1", model=str(tmp_path / "short"))
    assert (exit_status, [entry["prompt"] for entry in json.loads(out)["results"]]) == (2, ["yes"])
    assert "line 2" in err
    assert "the model's context is 128" in err


def test_a_selection_that_cannot_change_anything_is_pointed_out(compare):
    exit_status, out, err = compare("yes", "--only", "pipeline-metadata", "--check")
    assert (exit_status, "Not reached, and so not compared: 1 of 1 patches." in out) == (1, True)
    assert "none of the selected patches acts on generate()" in err


def test_a_lines_options_apply_to_that_line_and_other_keys_are_named(compare):
    lines = [{"prompt": "three", "max_new_tokens": 1, "id": 1}, {"prompt": "three", "num_beam": 2, "top_k": None}]
    lines.append({"prompt": "three", "id": 3, "options": {"max_new_tokens": 1}})
    _, out, err = compare("\n".join(map(json.dumps, lines)), "--json")
    assert [entry["patched"] for entry in json.loads(out)["results"]] == ["four", "four five", "four"]
    first, second = err.splitlines()
    assert first.endswith("line 1: the key 'id' is not used")
    assert second.endswith("line 2: the key 'num_beam' is not used; did you mean 'num_beams'?")


def test_a_long_run_logs_its_progress_from_the_start_where_there_is_no_terminal(compare, monkeypatch):
    assert compare("one\ntwo\n", "--batch-size", "1")[2] == "genfix: 0/2 prompts, 0 changed\n"
    monkeypatch.setattr("genfix.cli.comparing_output._SECONDS_BETWEEN_LOG_LINES", -1)
    assert "genfix: 1/2 prompts, 0 changed" in compare("one\ntwo\n", "--batch-size", "1")[2]


def test_a_stock_that_does_not_repeat_itself_is_reported(compare, monkeypatch):
    seeds, generate = iter(range(1000)), Model.generate
    monkeypatch.setattr(Model, "generate", lambda m, *rest: setattr(m, "_seed", next(seeds)) or generate(m, *rest))
    options = {"do_sample": True, "temperature": 20.0, "max_new_tokens": 5}
    _, out, err = compare("one\ntwo\n", "--batch-size", "1", options=options)
    assert out.endswith("1 of 1 outputs change\n")
    assert "does not repeat itself" in out
    assert "does not repeat itself" in err


def test_ctrl_c_prints_what_there_is(compare, monkeypatch):
    generate = Model.generate

    def interrupt_at_no(model, prompts, *rest):
        if prompts == [toys.tokens("no")]:
            raise KeyboardInterrupt
        return generate(model, prompts, *rest)

    monkeypatch.setattr(Model, "generate", interrupt_at_no)
    exit_status, out, _ = compare("yes\none two three\nno\n", "--batch-size", "2", "--json")
    result = json.loads(out)
    assert (exit_status, len(result["results"]), result["summary"]["interrupted"]) == (130, 2, True)


def test_standard_input(folder, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO('{"prompt": "no"}\r\n'.encode("utf-16"))))
    assert main(["compare", folder, "-", "--json", "--options", json.dumps(BAN)]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["patched"] == "!"


@pytest.mark.parametrize(
    ("prompts", "settings", "cause"),
    [
        ('"yes"\n\n{"prompt"\n', {"model": "./missing"}, "line 3: not valid JSON"),
        ('{"prompt": "a", "do_sample": "false"}', {"model": "./missing"}, "line 1: it gives do_sample as the string"),
        ("\n \n", {"model": "./missing"}, "is empty"),
        ("yes", {"model": "./missing", "options": "{num_beams: 2}"}, "--options is not valid JSON"),
        ("yes", {"model": "./missing", "options": "[]"}, "must be a JSON object"),
        ("yes", {"model": "./missing", "options": {"num_beam": 2}}, "'num_beam'; did you mean 'num_beams'"),
        ("yes", {"model": "./missing", "options": {"trust_remote_code": True}}, "unknown option"),
        ("yes", {"model": "./missing", "options": {"do_sample": "false"}}, "write false without quotes"),
        ("yes", {"model": "./missing", "options": {"pad_token_id": "0"}}, "no token id"),
        ("yes\nno", {"options": {"prompt_lookup_num_tokens": 2, "max_new_tokens": 2}}, "pass --batch-size 1"),
        ("yes", {"model": "./missing"}, "./missing: there is no such folder"),
        ("yes\n" + "no " * 8 + "no", {}, "line 2: the prompt has 9 tokens, and the model's context is 8"),
        ("yes", {"options": {"repetition_penalty": -1.0}}, "strictly positive"),
        ("yes", {"options": {"max_new_tokens": "5"}}, "TypeError"),
    ],
)
def test_bad_input_gets_one_line(compare, prompts, settings, cause):
    exit_status, out, err = compare(prompts, **settings)
    assert (exit_status, out, len(err.splitlines())) == (2, "", 1)
    assert cause in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["model", "prompts", "--batch-size", "0"], "--batch-size: '0' is not a whole number"),
        (["--only", "beam-pad-fill", "model", "prompts"], "they go before --only"),
    ],
)
def test_a_bad_flag_gets_one_line(capsys, arguments, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["compare", *arguments])
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_folder_without_a_tokenizer_is_named_as_that(compare, tmp_path):
    toys.random_model().save_pretrained(tmp_path / "bare")
    exit_status, _, err = compare("yes", model=str(tmp_path / "bare"))
    assert exit_status == 2
    assert "its tokenizer is missing" in err


def test_ctrl_c_during_the_import_does_not_import_again(tmp_path):
    (tmp_path / "prompts").write_text("yes")
    (tmp_path / "transformers.py").write_text("import sys; print('import', file=sys.stderr); raise KeyboardInterrupt")
    command = [sys.executable, "-m", "genfix", "compare", "model", tmp_path / "prompts", "--json"]
    result = processes.run(*command, variables={"PYTHONPATH": tmp_path}, cwd=processes.ROOT)
    assert (result.returncode, result.stderr, json.loads(result.stdout)["results"]) == (130, "import\n", [])


def test_remote_code_needs_the_flag(compare, tmp_path):
    config = {"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    exit_status, _, err = compare("yes", model=str(tmp_path))
    assert (exit_status, (tmp_path / "ran").exists()) == (2, False)
    assert "--trust-remote-code" in err


@pytest.mark.parametrize("flag", ["--limit", "--batch-size"])
def test_a_huge_number_means_all(compare, flag):
    assert compare("yes\none two three\n", flag, "9" * 5000) == compare("yes\none two three\n")


@pytest.mark.parametrize(
    ("arguments", "exit_status", "complaint"),
    [
        ("compare model - <&-", 2, "cannot read standard input: it is closed"),
        ("sitecustomize >&-", 2, "standard output is closed"),
        ("sitecustomize >/dev/full", 1, "No space left"),
        ("compare model nowhere 2>&-", 2, ""),
    ],
)
def test_a_closed_or_full_stream_gets_one_line(arguments, exit_status, complaint):
    result = processes.run("sh", "-c", f'"$0" -m genfix {arguments}', sys.executable, cwd=processes.ROOT)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (exit_status, "", bool(complaint))
    assert complaint in result.stderr


def test_only_what_is_not_in_the_base_is_blamed(compare):
    assert compare("yes\none two three\n", "--check", "--base", "penalty-padding")[0] == 0
    exit_status, out, _ = compare("yes\none two three\n", "--check", "--base", "crashes,fields", "--only", "outputs")
    assert (exit_status, "  base     [>>]maybe" in out, out.endswith("penalty-padding 1\n")) == (1, True, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_against_an_earlier_run(compare, tmp_path, encoding):
    prompts, earlier = "yes\none two three\n", tmp_path / "earlier.json"
    earlier.write_text(compare(prompts, "--json")[1], encoding=encoding)
    assert compare(prompts, "--check", "--against", str(earlier))[0] == 0
    exit_status, out, _ = compare(prompts, "--check", "--json", "--against", str(earlier), "--skip", "penalty-padding")
    found = [[entry[key] for key in ("stock", "patched", "changed", "patches")] for entry in json.loads(out)["results"]]
    assert (exit_status, found) == (1, [["", "maybe\x1b", True, []], ["four five", "four five", False, []]])


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_against_the_json_of_an_earlier_genfix(compare, version):
    earlier = str(RELEASED / f"compare-{version}.json")
    assert compare("yes\none two three\n", "--check", "--against", earlier)[0] == 0
    assert compare("yes\none two three\n", "--check", "--against", earlier, "--only", "crashes")[0] == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        ("", "not valid JSON"),
        ('{"patches": {}}', "no list of results"),
        ('{"results": [{"prompt": "yes", "patched": ""}]}', "line 2: "),
        (json.dumps({"results": [{"prompt": text, "patched": ""} for text in ("yes", "no", "one")]}), "has 3 prompts"),
        ('{"results": [{"prompt": "no", "patched": ""}]}', "line 1: prompt number 1 of"),
    ],
)
def test_a_file_that_is_no_earlier_run_of_these_prompts_gets_one_line(compare, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "earlier").write_text(content)
    exit_status, out, err = compare("yes\nno\n", "--against", str(tmp_path / "earlier"), model="./missing")
    assert (exit_status, out, len(err.splitlines()), cause in err) == (2, "", 1, True)


@pytest.mark.parametrize(
    "prompts",
    [
        "id,Question\n1,three\n",
        "QUESTION\nthree\n",
        "prompt\tquestion\nno\tthree\n",
        '{"Question": "three", "prompt": "no"}\n',
        '[{"question": [{"role": "user", "content": "three"}]}]',
    ],
)
def test_a_column_or_key_in_any_letter_case(compare, prompts):
    assert [
        entry["patched"] for entry in json.loads(compare(prompts, "--json", "--column", "question")[1])["results"]
    ] == ["four five"]


@pytest.mark.parametrize(
    ("prompts", "flags", "cause"),
    [
        ("id,text\n1,yes\n", ["--column", "question"], "no column called question; its first line is 'id,text'"),
        ('{"text": "yes"}', ["--column", "question"], "no key called question; its keys are text"),
        ('{"question": 3}', ["--column", "question"], "must be a string or a list"),
        ("yes", ["--column", "question", "--format", "text"], "does not go with"),
        ("yes", ["--base", "crash"], "unknown group 'crash'; did you mean 'crashes'?"),
        ("yes", ["--only", "0.9.0"], "the versions of genfix are"),
    ],
)
def test_an_unknown_column_or_group_gets_one_line(compare, prompts, flags, cause):
    exit_status, out, err = compare(prompts, *flags, model="./missing")
    assert (exit_status, out, len(err.splitlines()), cause in err) == (2, "", 1, True)


def test_a_model_that_it_cannot_take_gets_one_line_that_points_to_a_function(compare, tmp_path):
    transformers.WhisperConfig().save_pretrained(tmp_path / "whisper")
    exit_status, _, err = compare("yes", model=str(tmp_path / "whisper"))
    assert (exit_status, len(err.splitlines()), "module:function" in err) == (2, 1, True)

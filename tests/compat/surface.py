"""Lists the facts that a program may rely on. It uses only the public interface, so it runs on any release."""

import contextlib
import inspect
import io
import json
import re

import genfix
import genfix.startup
from genfix.cli import main


def facts(folder):
    """`folder` has a saved model, and the files `prompts.txt` and `empty.txt`."""
    found = {f"patch {name}" for name in genfix.status()} | {f"state {state.value}" for state in genfix.State}
    for name, value in [*((name, getattr(genfix, name)) for name in genfix.__all__), ("start", genfix.startup.start)]:
        found.add(f"name {name}")
        if inspect.isfunction(value):
            parameters = enumerate(inspect.signature(value).parameters.values())
            found |= {f"parameter {name} {place} {p.name} {p.kind.name} {p.default}" for place, p in parameters}
        elif inspect.isclass(value):
            found |= {f"base {name} {base.__name__}" for base in value.__mro__}
    for value in (report := genfix.status(), report["guidance-rows"]):
        found |= {f"attribute {type(value).__name__} {name}" for name in dir(value) if not name.startswith("_")}

    for command in ("", "status", "doctor", "sitecustomize", "compare"):
        found |= {f"flag {command} {flag}" for flag in re.findall(r"--[a-z-]+\b", _run(f"{command} --help")[1])}
    comparison = 'compare {0} {0}/prompts.txt --json --options {{"no_repeat_ngram_size":1,"max_new_tokens":2}}'
    for command in (
        "status --json",
        "doctor renormalize-mask --json",
        "doctor no-such-patch",
        "sitecustomize",
        "no-such-command",
        "compare {0} {0}/empty.txt",
        comparison,
        f"{comparison} --check",
        f"{comparison} --check --skip penalty-padding",
    ):
        exit_status, output = _run(command.format(folder))
        found.add(f"exit {exit_status}: {command}")
        if "--json" in command:
            found |= {f"key {command.split()[0]} {path}" for path in _paths(json.loads(output))}
    return found


def _run(command):
    with contextlib.redirect_stdout(io.StringIO()) as output, genfix.patched(only=[]):
        try:
            exit_status = main(command.split())
        except SystemExit as stop:
            exit_status = stop.code
    return exit_status, output.getvalue()


def _paths(value):
    parts = value.items() if isinstance(value, dict) else [("[]", v) for v in value] if isinstance(value, list) else ()
    return [f".{key}{path}" for key, part in parts for path in _paths(part)] or [""]


def prepare(folder, toys):
    model = toys.scripted_model("maybe no", "three four", choices={"yes": {"</s>": 4.5, "maybe": 4.0}}, pad=toys.EOS)
    model.get_input_embeddings().weight.add_(20).clamp_(max=40)
    model.model.norm = type(model.model.layers[0].input_layernorm)(model.config.hidden_size)
    model.save_pretrained(folder)
    toys.tokenizer(pad_token="</s>").save_pretrained(folder)
    (folder / "prompts.txt").write_text("yes\none two three\n")
    (folder / "empty.txt").write_text("")

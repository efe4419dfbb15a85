"""The kept programs: a file for each release, and in it a line for each program and what its calls do."""

import json

from tools.environments import ROOT, in_order

FOLDER = ROOT / "tests" / "harm" / "corpus"
# A line leaves these out.
_USUAL = {
    "kind": "generate",
    "adapter": None,
    "records_its_layers": False,
    "padding": "usual",
    "form": "ids",
    "cache": None,
    "source": "call",
    "override": None,
    "selection": ["all", 0],
}


def releases():
    return in_order(path.stem for path in FOLDER.glob("*.jsonl"))


def load(release):
    path = FOLDER / f"{release}.jsonl"
    lines = path.read_bytes().splitlines() if path.is_file() else []
    return [(_USUAL | program, calls) for program, calls in map(json.loads, lines)]


def save(release, entries):
    # The keys are sorted, so that a line is written alike whether its program was drawn or loaded.
    brief = (
        [{key: program[key] for key in sorted(program) if (key, program[key]) not in _USUAL.items()}, calls]
        for program, calls in entries
    )
    lines = (json.dumps(entry, separators=(",", ":")) + "\n" for entry in brief)
    (FOLDER / f"{release}.jsonl").write_text("".join(lines), encoding="utf-8")

"""What was seen for each patch on each release, under a key for the code that it was seen with."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path

from genfix.engine.catalog import PATCHES
from tools.environments import ROOT, in_order

TOGETHER = "all-together"  # the tests that belong to no one patch
_FOLDER = Path(__file__).parent / "evidence"
# Admitting a release changes nothing on the others.
_IRRELEVANT = ROOT / "genfix" / "engine" / "supported.py"


def test_files(name):
    if name == TOGETHER:
        own = {path for patch in PATCHES for path in test_files(patch)}
        return sorted({*ROOT.glob("tests/laws/test_*.py"), *ROOT.glob("tests/faults/**/test_*.py")} - own)
    *_, subject, folder = PATCHES[name].home.split(".")
    return [ROOT / "tests" / "faults" / subject / f"test_{folder}.py"]


def dependencies(name):
    """The patch's folder, its tests, the probe, and all files of the project that those import."""
    folders = [ROOT / patch.home.replace(".", "/") for patch in PATCHES.values() if name in (patch.name, TOGETHER)]
    found = [path for folder in folders for path in folder.glob("*.py")]
    found += [*test_files(name), ROOT / "tests" / "conftest.py", ROOT / "tools" / "matrix" / "probe.py"]
    for path in found:
        found += _imported_by(path) - set(found)
    return sorted(set(found) - {_IRRELEVANT})


def key(name):
    """Comments, docstrings and layout do not count."""
    return hashlib.sha256("\0".join(map(_code_of, dependencies(name))).encode()).hexdigest()[:12]


def load(name):
    """By release, oldest first."""
    path = _FOLDER / f"{name}.json"
    return json.loads(path.read_text()) if path.is_file() else {}


def save(name, release, entry):
    """No entry withdraws the earlier one."""
    entries = {**load(name), release: entry}
    lines = [f"{json.dumps(known)}: {json.dumps(entries[known])}" for known in in_order(entries) if entries[known]]
    _FOLDER.mkdir(exist_ok=True)
    (_FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


@cache
def _imported_by(path):
    modules = set()
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            modules.update(f"{node.module}.{alias.name}" for alias in node.names)
    stems = {stem for module in modules for stem in (Path(*module.split(".")), *Path(*module.split(".")).parents)}
    return {file for stem in stems for file in (ROOT / f"{stem}.py", ROOT / stem / "__init__.py") if file.is_file()}


@cache
def _code_of(path):
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)

"""Chooses the releases and the test files that a mutant meets, and has a worker try it there."""

import ast
import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from packaging.version import Version

from genfix.engine.catalog import PATCHES
from genfix.engine.releases import includes
from tools.environments import ROOT
from tools.matrix import plan

# The one with the most patches comes first, so that few mutants are left for the others.
CI_RELEASES = ("4.57.6", "5.27.1", "4.49.0")
# These have the patches, and the branches inside patches, that those three lack.
FURTHER_RELEASES = ("4.52.4", "5.5.4", "5.18.0", "4.44.2", "5.2.0", "4.55.4", "4.51.3", "5.0.0", "4.41.2", "4.53.3")
# Nearly all patches use some of the shared files. Those have tests of their own, and meet only so many users' tests.
_MOST_USERS = 5
# These programs of the search belong to no one patch.
_PROGRAMS = [ROOT / "tests" / "harm" / name for name in ("test_found_programs.py", "test_corpus.py")]


def releases():
    return list(dict.fromkeys([*CI_RELEASES, *FURTHER_RELEASES, *(r for name in PATCHES for r in _releases_of(name))]))


def folder_of(name):
    return ROOT / PATCHES[name].home.replace(".", "/")


@cache
def test_files(path, function, release):
    """The tests of the patches that use this function and that the release needs; for shared code, its own tests first.

    The laws are left out, as they would take longer than all the rest. So a patch's own tests must do the killing.
    """
    owners = [name for name in PATCHES if folder_of(name) == path.parent]
    is_usual = release in (*CI_RELEASES, *FURTHER_RELEASES)
    users = dict.fromkeys([*owners, *_users_of(path, function)]) if is_usual else owners
    needed = [name for name in users if release in _releases_of(name)]
    shared = _tests_of_shared_code(path) if is_usual and not owners else []
    files = [*shared, *(file for name in needed[:_MOST_USERS] for file in plan.test_files(name))]
    return [*files, *_PROGRAMS] if files and is_usual else files


def killers(mutants, release, environment, jobs):
    """For each mutant, the test that it failed on this release, or None."""
    orders = [
        {
            "path": str(mutant.path),
            "source": mutant.source,
            "statement": mutant.statement,
            "tests": [file.relative_to(ROOT).as_posix() for file in test_files(mutant.path, mutant.function, release)],
        }
        for mutant in mutants
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "orders.json").write_text(json.dumps(orders))
        command = [environment.python, "-m", "tools.mutants.worker", folder, str(jobs)]
        variables = environment.variables(release, with_peft=True)
        if subprocess.run(command, env=variables, cwd=ROOT, check=False).returncode:
            raise SystemExit(f"No mutant could be judged on transformers {release}.")
        return json.loads(Path(folder, "killers.json").read_text())


@cache
def _releases_of(name):
    """A patch that is too narrow for all the usual releases is tried on its first."""
    span = PATCHES[name].releases
    return [one for one in (*CI_RELEASES, *FURTHER_RELEASES) if includes(span, Version(one))] or [span.first]


def _tests_of_shared_code(path):
    """They are named after the file."""
    return sorted(ROOT.glob(f"tests/faults/**/test_{path.stem}.py"))


def _users_of(path, function):
    """The patches whose fix imports the file. Those that name the function come first, then the direct importers."""
    depths = {name: depth for name in PATCHES if (depth := _import_depths(name).get(path)) is not None}
    return sorted(depths, key=lambda name: (function not in _source_of(name), depths[name]))


@cache
def _source_of(name):
    return "".join(file.read_text(encoding="utf-8") for file in folder_of(name).glob("*.py"))


@cache
def _import_depths(name):
    found = [folder_of(name) / "fix.py", folder_of(name) / "__init__.py"]
    depths = dict.fromkeys(found, 0)
    for path in found:
        for imported in _imported_by(path) - depths.keys():
            depths[imported] = depths[path] + 1
            found.append(imported)
    return depths


@cache
def _imported_by(path):
    nodes = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ImportFrom)]
    modules = {name for node in nodes for name in (node.module, *(f"{node.module}.{a.name}" for a in node.names))}
    return {file for module in modules if (file := ROOT / f"{module.replace('.', '/')}.py").is_file()}

"""Checks each tie that a record makes by name. It reads the fixes as text, so that it needs no torch."""

import ast
import re
from collections import defaultdict
from itertools import combinations

import pytest

from genfix.engine.catalog import PATCHES, outer_patches
from tests.processes import ROOT, python
from tools.matrix import evidence

each_patch = pytest.mark.parametrize("patch", PATCHES.values(), ids=PATCHES)


def folder_of(patch):
    return ROOT / patch.home.replace(".", "/")


def definitions(patch):
    found = {}
    for node in ast.parse((folder_of(patch) / "fix.py").read_bytes()).body:
        for name in [node.name] if isinstance(node, ast.FunctionDef) else [t.id for t in getattr(node, "targets", ())]:
            found[name] = node
    return found


def test_no_two_folders_share_a_name():
    assert sorted(map(folder_of, PATCHES.values())) == sorted(p.parent for p in ROOT.glob("genfix/faults/*/*/fix.py"))


def test_the_records_import_nothing_heavy():
    python("import sys, genfix.engine.catalog; assert not {'torch', 'transformers', 'wrapt'} & set(sys.modules)")


@each_patch
def test_a_fault_has_a_proof_and_tests_that_open_with_near_misses(patch):
    assert "@demonstrates(" in (folder_of(patch) / "proof.py").read_text(encoding="utf-8")
    (tests,) = evidence.test_files(patch.name)
    names = [getattr(node, "name", "") for node in ast.parse(tests.read_bytes()).body]
    assert next(name for name in names if name.startswith("test_")).startswith("test_near_miss")


@each_patch
def test_each_wrapper_exists_and_its_record_lists_the_parameters_that_it_reads(patch):
    defined = definitions(patch)
    for target in patch.targets:
        read = set(re.findall(r"\bcall\['(\w+)'\](?! = )", ast.unparse(defined[target.wrapper])))
        assert read <= set(target.uses), target.path


def test_patches_that_share_a_target_have_a_declared_order():
    outer, sharing = outer_patches(PATCHES), defaultdict(set)

    def is_inside(name, other):
        return any(nearest == other or is_inside(nearest, other) for nearest in outer[name])

    for patch in PATCHES.values():
        for target in patch.targets:
            sharing[target.module, target.path].add(patch.name)
    pairs = {pair for names in sharing.values() for pair in combinations(sorted(names), 2)}
    assert pairs
    assert [pair for pair in pairs if not is_inside(*pair) and not is_inside(*pair[::-1])] == []


@each_patch
def test_a_patchs_evidence_depends_on_its_own_code_and_the_engine_and_on_no_other_fix(patch):
    files = evidence.dependencies(patch.name)
    assert {folder_of(patch) / "proof.py", ROOT / "genfix/engine/slots.py", ROOT / "genfix/verify/toys.py"} < set(files)
    assert [path for path in files if path.name == "fix.py"] == [folder_of(patch) / "fix.py"]

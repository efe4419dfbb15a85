"""Checks each tie that a record makes by name. It reads the fixes as text, so that it needs no torch."""

import ast
import re

import pytest

from genfix.engine.catalog import PATCHES, outermost_first
from genfix.faults.order import CONSTRAINTS
from tests.processes import ROOT, python
from tools.matrix import plan

each_patch = pytest.mark.parametrize("patch", PATCHES.values(), ids=PATCHES)


def folder_of(patch):
    return ROOT / patch.home.replace(".", "/")


def definitions(patch):
    found = {}
    for node in ast.parse((folder_of(patch) / "fix.py").read_bytes()).body:
        for name in (
            [node.name] if isinstance(node, ast.FunctionDef) else map(ast.unparse, getattr(node, "targets", ()))
        ):
            found[name] = node
    return found


def test_no_two_folders_share_a_name():
    assert sorted(map(folder_of, PATCHES.values())) == sorted(p.parent for p in ROOT.glob("genfix/faults/*/*/fix.py"))


def test_the_records_import_nothing_heavy():
    python("import sys, genfix.engine.catalog; assert not {'torch', 'transformers', 'wrapt'} & set(sys.modules)")


@each_patch
def test_a_fault_has_a_proof_and_tests_that_open_with_near_misses(patch):
    assert "@demonstrates(" in (folder_of(patch) / "proof.py").read_text(encoding="utf-8")
    assert plan.test_files(patch.name)
    for tests in plan.test_files(patch.name):
        names = [getattr(node, "name", "") for node in ast.parse(tests.read_bytes()).body]
        assert next(name for name in names if name.startswith("test_")).startswith("test_near_miss")


@each_patch
def test_each_wrapper_exists_and_its_record_lists_the_parameters_that_it_reads(patch):
    defined = definitions(patch)
    for target in patch.targets:
        read = set(re.findall(r"\bcall\['(\w+)'\](?! = )", ast.unparse(defined[target.wrapper])))
        assert read <= set(target.uses), target.path


@pytest.mark.parametrize("constraint", CONSTRAINTS, ids=lambda constraint: "/".join(constraint[:2]))
def test_a_constraint_orders_two_wrappers_of_one_target_and_holds(constraint):
    outer, inner = ({target[:2] for target in PATCHES[name].targets} for name in constraint[:2])
    order = outermost_first(PATCHES, CONSTRAINTS)
    assert outer & inner
    assert order.index(constraint.outer) < order.index(constraint.inner)

"""Fixtures: the project as users get it."""

import shutil
import sys

import pytest

from tests.processes import ROOT, succeed


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of the project in a git repository of its own, with its wheel and sdist built."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "genfix", folder / "genfix", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
        succeed("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=folder)
    succeed(sys.executable, "-m", "build", "--no-isolation", folder)
    return folder


@pytest.fixture(scope="session")
def wheel(source):
    return next(source.glob("dist/*.whl"))

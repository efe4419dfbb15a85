"""The stages and the recipes for workers are in tests/rollout, and `nox -s tests` is part of CI."""

import os
import re
import shutil
import sys

import pytest

from tests.installs.environment import Environment
from tests.processes import ROOT, succeed


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.M)


def block(page, language, words):
    (found,) = [text for text in blocks(page, language) if words in text]
    return found


def with_pip(folder):
    environment = Environment(folder, with_torch=True)
    (pip := folder / "bin" / "pip").write_text(
        f'#!/bin/sh\nexec {sys.executable} -m pip --python {environment.python} "$@"'
    )
    pip.chmod(0o755)
    return environment


def shell(environment, script, folder=None, **variables):
    path = f"{environment.folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": None, **variables}
    return succeed("sh", "-ec", script, variables=variables, cwd=folder or environment.folder).stdout


@pytest.fixture(scope="module")
def service(tmp_path_factory, source):
    """Installed as docs/deployment.md says."""
    environment = with_pip(tmp_path_factory.mktemp("service"))
    shell(environment, block("docs/deployment.md", "sh", "pip wheel"), source)
    shutil.move(source / "wheels", environment.folder)
    (environment.folder / "requirements.txt").write_text(block("docs/deployment.md", "text", "requirements.txt"))
    dockerfile = block("docs/deployment.md", "dockerfile", "RUN")
    shell(environment, re.sub(r"^(COPY.*|RUN )", "", dockerfile, flags=re.M).replace("ENV", "export"))
    return environment


def test_the_readmes_install_and_then_each_other_way_runs_the_doctor(tmp_path, source, wheel):
    environment = with_pip(tmp_path)
    shown = shell(environment, block("README.md", "sh", "pip install .").splitlines()[0], source)
    assert shown.count(": fixed") > 10
    for what in (wheel, next(source.glob("dist/*.tar.gz")), f"git+{source.as_uri()}"):
        environment.pip("uninstall", "--yes", "genfix")
        environment.pip("install", what)
        assert shell(environment, "genfix doctor").count(": fixed") == shown.count(": fixed")


@pytest.mark.parametrize(
    "code",
    [code for page in ("README.md", "docs/interface.md", "docs/pipeline.md") for code in blocks(page, "python")],
    ids=lambda code: code.splitlines()[-1].strip()[:30],
)
def test_a_program_prints_what_its_comments_say(service, code):
    lines = service.run("python", "-c", code).stdout.splitlines()
    for call, line in zip(re.findall(r"print\(.*", code), lines, strict=True):
        said = call.partition("  # ")[2]
        assert line.startswith(said.removesuffix("...")) if said.endswith("...") else said in ("", line)


def test_compare_prints_what_its_page_shows(service):
    printed = shell(service, block("docs/compare.md", "sh", "flan-t5-small"))
    for line in block("docs/compare.md", "text", "line 1").splitlines():
        assert line.removesuffix("...") in printed


def test_compare_runs_the_function_of_its_page(service):
    code = block("docs/compare.md", "python", "answers.py")
    (service.folder / "answers.py").write_text(code)
    (service.folder / "prompts.txt").write_text("The sky is\n")
    assert "pipeline-option-order" in shell(service, code.splitlines()[0].partition(": ")[2]).splitlines()[-1]


def test_the_route_through_sitecustomize(service):
    script = block("docs/deployment.md", "sh", "export PYTHONPATH") + "genfix status"
    assert "sitecustomize" in shell(service, script, GENFIX="1")

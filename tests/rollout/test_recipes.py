import os
import re
import subprocess
import sys
import sysconfig

import pytest

from tests.installs.environment import Environment
from tests.processes import ROOT, succeed

PAGE = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
RECIPES = {
    name: (command, code) for name, command, code in re.findall(r"```python\n# (\S+): (.*?)\n(.*?)```", PAGE, re.DOTALL)
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollout")
    succeed(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT)
    Environment(folder / "env").pip("install", "--no-deps", *folder.glob("*.whl"))
    (torchrun := folder / "env" / "bin" / "torchrun").write_text('#!/bin/sh\nexec python -m torch.distributed.run "$@"')
    torchrun.chmod(0o755)
    libraries = [path for path in os.environ["PYTHONPATH"].split(os.pathsep) if path != str(ROOT)]
    variables = {
        **os.environ,
        "PATH": f"{torchrun.parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join([*libraries, sysconfig.get_path("purelib")]),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then listens on this machine alone.
    }

    def run(name, command, code):
        (folder / name).write_text(code)
        return subprocess.run(
            command, shell=True, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )

    return run


@pytest.mark.parametrize("name", ["ranks.py", "loader.py", "cluster.py"])
def test_both_workers_are_protected_and_only_through_the_variable(run, name):
    command, code = RECIPES[name]
    result = run(name, command, code)
    assert (result.returncode, result.stdout.count("protected")) == (0, 2), result.stderr
    result = run(name, command.replace("GENFIX=1 ", ""), code.replace('"GENFIX"', '"OTHER"'))
    assert (result.returncode, "PatchError" in result.stderr) == (1, True)


def test_a_frozen_list_passes_on_its_release_and_fails_on_a_later_one(run):
    (freeze,) = re.findall(r"```sh\n(genfix status --release 4.52.4 --json.*?)\n```", PAGE, re.DOTALL)
    checks = [
        run("unused", f'GENFIX="$({freeze})" genfix status --release {x} --check', "") for x in ("4.52.4", "4.57.6")
    ]
    assert [check.returncode for check in checks] == [0, 1]
    assert "asr-resample" in checks[1].stderr

import os
import subprocess
import sys
import sysconfig

import pytest

from tests.installs.environment import Environment
from tests.processes import ROOT, succeed


@pytest.fixture(scope="session")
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

    def run(command, files=()):
        """Runs a shell command beside these files, with the wheel installed."""
        for name, text in dict(files).items():
            (folder / name).write_text(text)
        return subprocess.run(
            command, shell=True, cwd=folder, env=variables, capture_output=True, text=True, check=False
        )

    return run

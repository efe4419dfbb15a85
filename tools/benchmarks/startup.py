"""Whole interpreters: an environment with the wheel installed, over its twin without genfix."""

import os
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from tests.installs.environment import Environment
from tests.processes import ROOT, succeed
from tools.benchmarks.pairs import row, time_ratios

# transformers and torch, but not the checkout
LIBRARIES = os.pathsep.join([os.environ["PYTHONPATH"].split(os.pathsep)[0], sysconfig.get_path("purelib")])

with tempfile.TemporaryDirectory() as folder:
    bare, fixed = Environment(Path(folder, "without")), Environment(Path(folder, "present"))
    succeed(sys.executable, "-m", "build", "--no-isolation", "--wheel", "--outdir", folder, ROOT)
    fixed.pip("install", "--no-deps", *Path(folder).glob("*.whl"))

    def measure(code, seconds, **variables):
        stock, patched = (partial(e.run, "python", "-c", code, **variables) for e in (bare, fixed))
        return time_ratios(stock, patched, seconds)

    # The releases are laid without bytecode, which a real install has.
    compiled = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode"))}
    missed = [
        row("GENFIX unset", measure("pass", 40), 1.04),
        row("GENFIX=1, transformers never imported", measure("pass", 10, GENFIX="1"), 1.15),
        row(
            "GENFIX=1, importing pipeline",
            measure("from transformers import pipeline", 200, GENFIX="1", PYTHONPATH=LIBRARIES, **compiled),
            1.05,
        ),
    ]
sys.exit(any(missed))

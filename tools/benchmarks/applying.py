"""The time inside genfix, as a share of the rest of importing transformers' generation code, in new interpreters."""

import sys

from tests.processes import python
from tools.benchmarks.pairs import row

# Transformers imports these itself, so they are on its side of the account whoever comes first.
SHARED = "import dataclasses, inspect, logging, packaging.version, pkgutil"
APPLY = "own -= clock(); import genfix; genfix.apply(); own += clock()"
IMPORT = "import transformers.generation.utils"
# Applied first, genfix does its work in these callbacks.
TIME_THE_HOOK = """
from genfix.engine.core import ENGINE

def timed(name):
    global own
    start = clock()
    ENGINE.on_import(name)
    own += clock() - start

ENGINE._watcher._callback = timed
"""


def ratio(*parts):
    start = "from time import perf_counter as clock; own, began = 0, clock()"
    return float(
        python("\n".join([start, SHARED, *parts, "total = clock() - began; print(total / (total - own))"])).stdout
    )


missed = [
    row(name, [ratio(*parts) for _ in range(5)], 1.02)
    for name, parts in (("before the import", (APPLY, TIME_THE_HOOK, IMPORT)), ("after it", (IMPORT, APPLY)))
]
sys.exit(any(missed))

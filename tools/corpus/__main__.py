"""`nox -s corpus`: runs the kept programs on their releases, or records them anew, or looks for more."""

import argparse
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from tools.corpus import entries
from tools.environments import ROOT, Environment


def parse():
    parser = argparse.ArgumentParser("nox -s corpus --")
    parser.add_argument("releases", nargs="*", default=entries.releases(), help="default: all that have a corpus")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record", action="store_true", help="note anew which patches act, and at what cost")
    mode.add_argument("--grow", type=float, metavar="MINUTES", help="look for more programs, so long on each release")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    parser.add_argument("--jobs", type=int, default=2)
    return parser.parse_args()


def main():
    arguments, environment = parse(), Environment().prepare()
    variables = [environment.variables(release, with_peft=True) for release in arguments.releases]
    with tempfile.NamedTemporaryFile() as ledger, ThreadPoolExecutor(arguments.jobs) as pool:
        if arguments.grow:
            environment.mutation_tools()
            module = ["tools.corpus.worker", str(arguments.seed), str(arguments.grow), ledger.name]
        elif arguments.record:
            module = ["tools.corpus.recording"]
        else:
            module = ["pytest", "-q", "--tb=short", "tests/harm/test_corpus.py"]

        def run(env):
            return subprocess.run([environment.python, "-m", *module], env=env, cwd=ROOT, check=False).returncode

        return any(list(pool.map(run, variables)))


if __name__ == "__main__":
    sys.exit(main())

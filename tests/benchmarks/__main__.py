import argparse
import subprocess
import sys

from tests.matrix.environments import ROOT, Environment

BOTH = ("4.57.6", "5.27.1")
RELEASES_BY_BENCHMARK = {
    "generation": BOTH,
    "processors": BOTH,
    "flan": ("4.53.3",),
    "growth": ("4.52.4",),
    "memory": BOTH,
    "step_scores": ("5.27.1",),
    "startup": ("5.27.1",),
}


def main():
    parser = argparse.ArgumentParser("nox -s bench --")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RELEASES_BY_BENCHMARK)}; default: all")
    names = parser.parse_args().names or RELEASES_BY_BENCHMARK
    if unknown := set(names) - RELEASES_BY_BENCHMARK.keys():
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    environment, missed = Environment().prepare(), False
    for name in names:
        for release in RELEASES_BY_BENCHMARK[name]:
            print(f"\n{name}, transformers {release}", flush=True)
            command = [environment.python, "-W", "ignore", "-m", f"tests.benchmarks.{name}"]
            missed |= bool(
                subprocess.run(command, env=environment.variables(release), cwd=ROOT, check=False).returncode
            )
    return missed


sys.exit(main())

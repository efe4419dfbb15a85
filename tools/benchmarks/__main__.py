import argparse
import subprocess
import sys

from tools.environments import ROOT, Environment

BOTH = ("4.57.6", "5.27.1")
RELEASES_BY_BENCHMARK = {
    "generation": BOTH,
    "processors": BOTH,
    "renormalization": ("5.27.1",),
    "flan": ("4.53.3",),
    "growth": ("4.52.4", "4.49.0"),
    "memory": BOTH,
    "cached_prefix": BOTH,
    "recurrent_turn": BOTH,
    "pictures": BOTH,
    "batching": ("4.57.6", "5.5.4", "5.27.1"),
    "pipelines": BOTH,
    "speech": ("4.57.6",),
    "long_stop": ("4.57.6",),
    "step_scores": ("5.27.1",),
    "startup": ("5.27.1",),
    "applying": BOTH,
}
QUICK = ("generation", "pipelines", "batching", "startup", "applying")

# glibc otherwise gives large blocks back at its whim, and the page faults that follow swamp a processor's own cost.
KEPT_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**34)}
WITH_KEPT_HEAP = (
    "generation",
    "pipelines",
    "processors",
    "renormalization",
    "flan",
    "growth",
    "cached_prefix",
    "pictures",
    "batching",
)


def main():
    parser = argparse.ArgumentParser("nox -s bench --")
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RELEASES_BY_BENCHMARK)}; default: all")
    parser.add_argument("--quick", action="store_true", help="the cost of calls with no trigger, in less time")
    arguments = parser.parse_args()
    names = arguments.names or (QUICK if arguments.quick else RELEASES_BY_BENCHMARK)
    if unknown := set(names) - RELEASES_BY_BENCHMARK.keys():
        parser.error(f"there is no benchmark {unknown.pop()!r}")
    environment, missed = Environment().prepare(), False
    for name in names:
        for release in RELEASES_BY_BENCHMARK[name]:
            print(f"\n{name}, transformers {release}", flush=True)
            command = [environment.python, "-W", "ignore", "-m", f"tools.benchmarks.{name}"]
            variables = environment.variables(release) | (KEPT_HEAP if name in WITH_KEPT_HEAP else {})
            variables |= {"BENCHMARK_SHARE_OF_TIME": "0.2"} if arguments.quick else {}
            missed |= bool(subprocess.run(command, env=variables, cwd=ROOT, check=False).returncode)
    return missed


sys.exit(main())

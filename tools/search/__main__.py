"""`nox -s search`: starts a worker on each release, and reports what they found. It exits with 1 on any harm."""

import argparse
import json
import math
import random
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from genfix.engine.catalog import PATCHES
from tools.environments import HOME, ROOT, Environment
from tools.search.commits import folder_of

RELEASES = ("4.44.2", "4.49.0", "4.52.4", "4.57.6", "5.5.4", "5.18.0", "5.27.1")
REPORTS = HOME / "search"


def parse():
    parser = argparse.ArgumentParser("nox -s search --")
    parser.add_argument("only", nargs="*", metavar="RELEASE_OR_PATCH", help="default: seven releases, all patches")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a fresh one")
    parser.add_argument("--minutes", type=float, help="for all releases together; default: 10, unless --programs")
    parser.add_argument("--programs", type=int, help="for all releases together")
    parser.add_argument("--kinds", nargs="+", choices=["generate", "pipeline", "speech", "audio", "batching"])
    parser.add_argument("--models", nargs="+", metavar="WORD", help="only generate(), on models with one in their name")
    parser.add_argument("--commit", help="search that commit's genfix, and not the checkout's")
    parser.add_argument("--against", metavar="COMMIT", help="also fail where that commit is right and this is not")
    parser.add_argument("--near", type=int, metavar="SEED", help="vary what that run found wrong on both sides")
    parser.add_argument("--shrink", type=float, default=10, metavar="SECONDS", help="for each kind of harm")
    parser.add_argument("--script", help="only run a script that the search has printed")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    arguments.releases = [word for word in arguments.only if word[0].isdigit()] or RELEASES
    arguments.patches = [word for word in arguments.only if not word[0].isdigit()]
    if unknown := set(arguments.patches) - PATCHES.keys():
        parser.error(f"there is no patch {unknown.pop()!r}")
    for release in arguments.releases if arguments.near is not None else ():
        if not report_path(release, arguments.near).is_file():
            parser.error(f"no search with seed {arguments.near} has run on {release}")
    for commit in filter(None, (arguments.commit, arguments.against)):
        folder_of(commit)
    return arguments


def report_path(release, seed):
    return REPORTS / f"{release}-{seed}.json"


def job_for(release, arguments):
    count = len(arguments.releases)
    minutes = arguments.minutes or (math.inf if arguments.programs else 10)
    return {
        **{
            name: vars(arguments)[name]
            for name in ("seed", "patches", "kinds", "models", "commit", "against", "shrink")
        },
        "near": None if arguments.near is None else str(report_path(release, arguments.near)),
        "seconds": 60 * minutes / math.ceil(count / arguments.jobs),
        "programs": math.ceil(arguments.programs / count) if arguments.programs else math.inf,
    }


def show(release, report, path):
    for number, (harm, found) in enumerate(report["harms"].items(), start=1):
        script = path.with_name(f"{path.stem}-{number}.py")
        script.write_text(found["script"])
        print(f"\nHARM on {release}, in {len(found['programs'])} programs. {harm}\n{found['details']}")
        print(f"# nox -s search -- {release} --script {script.relative_to(ROOT)}\n{found['script']}")
    silent = Counter({model: len(programs) for model, programs in report["silent"].items()})
    print(f"{release}: {summary(Counter(report['counts']))}, on {len(report['models'])} models")
    print(f"  wrong on both sides, as listed in {path.relative_to(ROOT)}: {listing(silent)}")
    print(f"  second faults of patches that are no declared companions: {listing(report['companions'])}")


def summary(counts):
    return (
        f"{counts['programs']} programs; stock completed {counts['completed']}, {counts['triggered']} met a trigger, "
        f"{counts['silent']} are silently wrong on both sides"
    )


def listing(counts):
    return ", ".join(f"{name} {count}" for name, count in Counter(counts).most_common(8)) or "none"


def main():
    arguments, environment = parse(), Environment().prepare()
    variables = {release: environment.variables(release, with_peft=True) for release in arguments.releases}
    if arguments.script:
        command = [environment.python, "-W", "ignore", arguments.script]
        return any([subprocess.run(command, env=env, check=False).returncode for env in variables.values()])  # noqa: C419

    def search(release):
        path = report_path(release, arguments.seed)
        command = [environment.python, "-m", "tools.search.worker", json.dumps(job_for(release, arguments)), path]
        subprocess.run(command, env={**variables[release], "PYTHONHASHSEED": "0"}, cwd=ROOT, check=True)
        return release, json.loads(path.read_text()), path

    print(f"seed {arguments.seed}", flush=True)
    REPORTS.mkdir(exist_ok=True)
    counts, triggers, blamed = Counter(), Counter(), set()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for release, report, path in pool.map(search, arguments.releases):
            show(release, report, path)
            sys.stdout.flush()
            counts.update(report["counts"])
            triggers.update(report["triggers"])
            blamed.update(harm.partition(":")[0] for harm in report["harms"])
    print(f"\nIn all: {summary(counts)}")
    print("Never triggered:", ", ".join(name for name in arguments.patches or PATCHES if not triggers[name]) or "none")
    print("Blamed for harm:", ", ".join(sorted(blamed)) or "none")
    return bool(blamed) or not counts["completed"]


if __name__ == "__main__":
    sys.exit(main())

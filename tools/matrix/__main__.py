"""`nox -s matrix`: runs the doctor and the patches' tests on many releases. It exits with 1 on any failure."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache

from genfix.engine.catalog import PATCHES
from tools.environments import HOME, ROOT, Environment, in_order
from tools.matrix import plan, results, support_page

LOGS = HOME / "matrix"


def parse():
    parser = argparse.ArgumentParser("nox -s matrix --")
    parser.add_argument("only", nargs="*", metavar="PATCH_OR_RELEASE", help="default: each patch, at its range's ends")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--full", action="store_true", help="everything on every release; it writes docs/support.md")
    mode.add_argument(
        "--again", action="store_true", help="the stored checks that failed or are missing, and those named"
    )
    mode.add_argument("--latest", action="store_true", help="only the newest release, and say what it needs")
    parser.add_argument("--list", action="store_true", help="only say what would run")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    arguments.releases = in_order(word for word in arguments.only if word[0].isdigit())
    arguments.names = [word for word in arguments.only if not word[0].isdigit()] or list(PATCHES)
    if unknown := set(arguments.names) - PATCHES.keys():
        parser.error(f"there is no patch {unknown.pop()!r}")
    if arguments.full and arguments.only:
        parser.error("--full takes no patches or releases")
    arguments.stores = arguments.full or arguments.again
    if arguments.stores and not arguments.list and _git("status", "--porcelain", "genfix", "tests"):
        parser.error("the results are stamped with the commit, so commit the changes in genfix/ and tests/ first")
    return arguments


def main():
    arguments, environment = parse(), Environment().prepare()
    available, stored = environment.available_releases(), results.load()
    everything = plan.full(available)
    if arguments.full:
        work = plan.due(everything, stored.by_release, changed_since=_changed_since)
    elif arguments.again:
        work = plan.due(everything, stored.by_release, arguments.only)
    elif arguments.latest or arguments.releases:
        work = dict.fromkeys(arguments.releases or available[-1:], arguments.names)
    else:
        work = plan.quick(arguments.names, available)
    if arguments.list:
        print(*(f"{release}: {' '.join(names)}" for release, names in work.items()), sep="\n")
        return 0

    commit, failed = _git("rev-parse", "--short", "HEAD"), 0
    stored.planned = list(everything)
    for release, seen in run(environment, work, LOGS, arguments.jobs):
        problems = "; ".join(_problems_in(seen))
        failed += bool(problems)
        print(f"{release}:", f"{problems}; see {LOGS / release}.log" if problems else f"{len(seen)} passed", flush=True)
        if arguments.latest:
            print(f"{release} still needs:", *(name for name in seen if seen[name].get("verdict") != "not affected"))
        if arguments.stores:  # After each release, so that a run that is stopped loses nothing.
            stored.add(release, seen, commit)
            results.save(stored)
            support_page.PAGE.write_text(support_page.render(stored), encoding="utf-8")
    print(f"{len(work) - failed} releases passed, {failed} failed")
    return bool(failed)


def run(environment, work, folder, jobs):
    """Yields each release, and what was found for each of its patches, as soon as that is known."""
    folder.mkdir(parents=True, exist_ok=True)
    pool = ThreadPoolExecutor(jobs)
    try:
        running = {pool.submit(probe, environment, release, names, folder): release for release, names in work.items()}
        yield from ((running[done], done.result()) for done in as_completed(running))
    finally:
        pool.shutdown(cancel_futures=True)


def probe(environment, release, names, folder):
    path = folder / f"{release}.json"
    tests = {name: [str(file.relative_to(ROOT)) for file in plan.test_files(name)] for name in names}
    command = [environment.python, "-m", "tools.matrix.probe", json.dumps(tests), path]
    with path.with_suffix(".log").open("w") as log:
        try:
            subprocess.run(command, env=environment.variables(release), cwd=ROOT, stdout=log, stderr=log, check=True)
            seen = json.loads(path.read_text())
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(error, file=log)
            seen = {name: {"problems": ["it did not run"]} for name in names}
    ranges = {name: {"range": str(patch.releases)} for name, patch in PATCHES.items()}
    return {name: found | ranges.get(name, {}) for name, found in seen.items()}


@cache
def _changed_since(commit):
    try:
        return _git("diff", "--name-only", "--no-renames", commit, "HEAD", "--", "genfix").splitlines()
    except subprocess.CalledProcessError:  # This clone lacks the commit.
        return ["genfix"]


def _problems_in(by_patch):
    return [f"{name}: {problem}" for name, found in by_patch.items() for problem in found["problems"]]


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    sys.exit(main())

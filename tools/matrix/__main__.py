"""`nox -s matrix`: runs the doctor and the patches' tests on many releases. It exits with 1 on any failure."""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from genfix.engine.catalog import PATCHES
from tools.environments import HOME, ROOT, Environment, in_order
from tools.matrix import plan, results, support_page

LOGS = HOME / "matrix"


def parse():
    parser = argparse.ArgumentParser("nox -s matrix --")
    parser.add_argument("only", nargs="*", metavar="PATCH_OR_RELEASE", help="default: each patch, at its range's ends")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--full", action="store_true", help="everything on every release; it writes docs/support.md")
    mode.add_argument("--again", action="store_true", help="what the last full run failed or lacks, and those named")
    mode.add_argument("--latest", action="store_true", help="only the newest release, and say what it needs")
    parser.add_argument("--skip", nargs="+", default=[], metavar="RELEASE", help="the page names them as not run")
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
    if arguments.again and not (LOGS / results.load()["commit"]).is_dir():
        parser.error(f"--again needs the files of the last full run, which are not in {LOGS}")
    return arguments


def main():
    arguments, environment = parse(), Environment().prepare()
    commit = full_commit = _git("rev-parse", "--short", "HEAD")
    kept = {}
    if arguments.full:
        work = plan.full(environment.available_releases())
    elif arguments.again:
        full_commit, everything = results.load()["commit"], plan.full(environment.available_releases())
        kept = results.of_each_release(LOGS / full_commit, everything)
        work = plan.again(everything, kept, arguments.only)
    elif arguments.latest or arguments.releases:
        work = dict.fromkeys(arguments.releases or environment.available_releases()[-1:], arguments.names)
    else:
        work = plan.quick(arguments.names, environment.available_releases())
    work = {release: names for release, names in work.items() if release not in arguments.skip}
    if arguments.list:
        print(*(f"{release}: {' '.join(names)}" for release, names in work.items()), sep="\n")
        return 0

    # A full run keeps each release's results under the commit, and so resumes where it was stopped.
    folder = LOGS / commit if arguments.full else LOGS
    found = run(environment, work, folder, arguments.jobs, resumes=arguments.full)
    by_release = {release: seen["results"] for release, seen in found.items()}
    if arguments.latest:
        for release, seen in by_release.items():
            print(f"{release} still needs:", *(name for name in seen if seen[name].get("verdict") != "not affected"))
    if arguments.stores:
        if arguments.again:
            results.add_to(LOGS / full_commit, found, commit)
            by_release = kept | results.of_each_release(LOGS / full_commit, work)
        machines = {seen["machine"] for seen in found.values() if "machine" in seen} or results.load()["machines"]
        ranges = {name: str(patch.releases) for name, patch in PATCHES.items()}
        results.save(results.summarize(full_commit, machines, ranges, by_release, arguments.skip))
        support_page.PAGE.write_text(support_page.render(results.load()), encoding="utf-8")
    failed = sum(bool(_problems_in(seen)) for seen in by_release.values())
    print(f"{len(by_release) - failed} releases passed, {failed} failed")
    return bool(failed)


def run(environment, work, folder, jobs, *, resumes):
    folder.mkdir(parents=True, exist_ok=True)

    def on(release):
        path = folder / f"{release}.json"
        seen = (
            json.loads(path.read_text())
            if resumes and path.is_file()
            else probe(environment, release, work[release], path)
        )
        problems = _problems_in(seen["results"])
        outcome = (
            f"{'; '.join(problems)}; see {path.with_suffix('.log')}" if problems else f"{len(work[release])} passed"
        )
        print(f"{release}: {outcome}", file=sys.stderr, flush=True)
        return seen

    pool = ThreadPoolExecutor(jobs)
    try:
        return dict(zip(work, pool.map(on, work), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def probe(environment, release, names, path):
    """A release that does not run leaves no file at `path`, so a resumed run tries it again."""
    tests = {name: [str(file.relative_to(ROOT)) for file in plan.test_files(name)] for name in names}
    command = [environment.python, "-m", "tools.matrix.probe", json.dumps(tests), path]
    with path.with_suffix(".log").open("w") as log:
        try:
            subprocess.run(command, env=environment.variables(release), cwd=ROOT, stdout=log, stderr=log, check=True)
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(error, file=log)
            return {"results": {name: {"problems": ["it did not run"]} for name in names}}
    return json.loads(path.read_text())


def _problems_in(by_patch):
    return [f"{name}: {problem}" for name, found in by_patch.items() for problem in found["problems"]]


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True, check=True).stdout.strip()


if __name__ == "__main__":
    sys.exit(main())

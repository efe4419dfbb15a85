import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed

from genfix.engine.catalog import PATCHES
from genfix.engine.supported import OLDEST_RELEASE
from tools.environments import HOME, ROOT, Environment, in_order, numbers
from tools.matrix import evidence, support_page

LOGS = HOME / "matrix"


def main():
    parser = argparse.ArgumentParser("nox -s matrix --")
    parser.add_argument("only", nargs="*", metavar="PATCH_OR_RELEASE", help="default: all")
    parser.add_argument("--together", action="store_true", help="also the laws, which depend on every patch")
    parser.add_argument("--fresh", action="store_true", help="run again what has passed with this code")
    parser.add_argument("--list", action="store_true", help="only say what would run")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--latest", action="store_true", help="only the newest release, and say what it needs")
    arguments = parser.parse_args()
    names = [word for word in arguments.only if not word[0].isdigit()] or list(PATCHES)
    if unknown := set(names) - PATCHES.keys():
        parser.error(f"there is no patch {unknown.pop()!r}")

    environment = Environment().prepare()
    releases = set(arguments.only) - set(names) or every_release(environment.available_releases())
    releases = in_order(releases)[-1 if arguments.latest else 0 :]
    keys = {name: evidence.key(name) for name in names + [evidence.TOGETHER] * arguments.together}
    work = {
        release: list(keys) if arguments.fresh or arguments.latest else stale(keys, release) for release in releases
    }
    work = {release: due for release, due in work.items() if due}
    if arguments.list:
        print(*(f"{release}: {' '.join(due)}" for release, due in work.items()), sep="\n")
        return 0

    failures = 0
    for count, (release, results) in enumerate(probe_each(environment, work, arguments.jobs), start=1):
        problems = [f"{name}: {problem}" for name, result in results.items() for problem in result["problems"]]
        failures += bool(problems)
        outcome = f"{'; '.join(problems)}; see {LOGS / release}.log" if problems else f"{len(results)} passed"
        print(f"[{count}/{len(work)}] {release}: {outcome}", file=sys.stderr, flush=True)
        if arguments.latest:  # It is evidence only once the release has been admitted.
            print(f"{release} still needs:", *(n for n, r in results.items() if r.get("verdict") != "not affected"))
            continue
        for name, result in results.items():
            evidence.save(name, release, None if result.pop("problems") else {"code": keys[name], **result})
    support_page.PAGE.write_text(support_page.render())
    print(f"{len(work) - failures} releases passed, {failures} failed, {len(releases) - len(work)} were up to date")
    return bool(failures)


def every_release(available):
    """The last of each minor series, and those on both sides of each end of a range."""
    available = [release for release in available if numbers(release) >= numbers(OLDEST_RELEASE)]
    chosen = set({numbers(release)[:2]: release for release in available}.values())
    for patch in PATCHES.values():
        for end in filter(None, (*patch.releases, *(patch.not_covered.releases if patch.not_covered else ()))):
            below = sum(numbers(release) < numbers(end) for release in available)
            chosen.update(available[max(below - 1, 0) : below + 1])
    return chosen


def stale(keys, release):
    return [name for name, key in keys.items() if evidence.load(name).get(release, {}).get("code") != key]


def probe_each(environment, work, jobs):
    LOGS.mkdir(exist_ok=True)
    with ThreadPoolExecutor(jobs) as pool:
        runs = {pool.submit(probe, environment, release, names): release for release, names in work.items()}
        try:
            yield from ((runs[run], run.result()) for run in as_completed(runs))
        finally:
            pool.shutdown(cancel_futures=True)


def probe(environment, release, names):
    log, found = LOGS / f"{release}.log", LOGS / f"{release}.json"
    tests = {name: [str(path.relative_to(ROOT)) for path in evidence.test_files(name)] for name in names}
    command = [environment.python, "-m", "tools.matrix.probe", json.dumps(tests), found]
    with log.open("w") as output:
        try:
            subprocess.run(
                command, env=environment.variables(release), cwd=ROOT, stdout=output, stderr=output, check=True
            )
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(error, file=output)
            return {name: {"problems": ["it did not run"]} for name in names}
    return json.loads(found.read_text())


if __name__ == "__main__":
    sys.exit(main())

import argparse
import hashlib
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from genfix.catalog import OLDEST_RELEASE, PATCHES
from tests.matrix.environments import HOME, QUICK_TESTS, ROOT, Environment, in_order, numbers
from tests.matrix.support_page import render

RESULTS = HOME / "matrix"
PARTS = {
    "probe": (["tests.matrix.probe"], json.loads),
    "tests": (
        ["pytest", "-q", "--tb=short", "--show-capture=no", *QUICK_TESTS],
        lambda output: {"tests": output.splitlines()[-1], "problems": []},
    ),
}


def main():
    parser = argparse.ArgumentParser("nox -s matrix --")
    parser.add_argument("releases", nargs="*", help="default: all, which also writes docs/support.md")
    parser.add_argument("--fresh", action="store_true", help="run again what has passed with this code")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--latest", action="store_true", help="only the newest release, and say what it needs")
    arguments = parser.parse_args()

    environment = Environment().prepare()
    releases = arguments.releases or every_release(environment.available_releases())
    releases = in_order(set(releases))[-1 if arguments.latest else 0 :]
    RESULTS.mkdir(exist_ok=True)
    code, results = fingerprint(), {}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = {pool.submit(check, environment, release, code, arguments.fresh): release for release in releases}
        try:
            for run in as_completed(runs):
                result = results[runs[run]] = run.result()
                outcome = "; ".join(result["problems"]) or result["tests"]
                print(f"[{len(results)}/{len(releases)}] {runs[run]}: {outcome}", file=sys.stderr, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)

    if arguments.latest:
        verdicts = results[releases[0]].get("verdicts", {})
        print(f"transformers {releases[0]} still needs:", *(n for n, v in verdicts.items() if v != "not affected"))
    failed = [release for release in releases if results[release]["problems"]]
    if not failed and not arguments.releases and not arguments.latest:
        (ROOT / "docs" / "support.md").write_text(render({release: results[release] for release in releases}))
    print(f"{len(releases) - len(failed)} passed, {len(failed)} failed")
    return bool(failed)


def every_release(available):
    """The last of each minor series, and those on both sides of each end of a range."""
    available = [release for release in available if numbers(release) >= numbers(OLDEST_RELEASE)]
    chosen = set({numbers(release)[:2]: release for release in available}.values())
    for patch in PATCHES.values():
        for end in filter(None, (*patch.releases, *(patch.not_covered.releases if patch.not_covered else ()))):
            below = sum(numbers(release) < numbers(end) for release in available)
            chosen.update(available[max(below - 1, 0) : below + 1])
    return chosen


def fingerprint():
    """A pass counts for as long as genfix and the tests that ran are the same."""
    files = [path for folder in ("genfix", *QUICK_TESTS) for path in (ROOT / folder).rglob("*.py")]
    files += [ROOT / "tests" / name for name in ("conftest.py", "support.py", "matrix/probe.py")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()[:16]


def check(environment, release, code, fresh):
    try:
        options = {"env": environment.variables(release), "cwd": ROOT, "capture_output": True, "text": True}
    except RuntimeError as error:
        return {"problems": [str(error)]}
    result, problems = {}, []
    for part, (arguments, read) in PARTS.items():
        saved, log = (RESULTS / f"{release}-{part}{suffix}" for suffix in (f"-{code}.json", ".log"))
        if fresh or not saved.is_file():
            saved.unlink(missing_ok=True)
            run = subprocess.run([environment.python, "-m", *arguments], check=False, **options)
            log.write_text(run.stdout + run.stderr)
            found = {"problems": [f"{part} failed; see {log}"]} if run.returncode else read(run.stdout)
            if not found["problems"]:
                saved.write_text(json.dumps(found))
        else:
            found = json.loads(saved.read_text())
        result |= found
        problems += found["problems"]
    return result | {"problems": problems}


if __name__ == "__main__":
    sys.exit(main())

"""`nox -s agree`: runs one seeded set of programs on each release, and compares it with the newest one's answers.

It exits with 1 if a patched answer differs silently from 4.44 on, and reasons.py has no reason for it.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from tools.agree.reasons import REASONS
from tools.environments import HOME, ROOT, USUAL_RELEASES, Environment, in_order, numbers
from tools.matrix import results

RESULTS, FOLDER = Path(__file__).with_name("results.json"), HOME / "agree"


def parse():
    parser = argparse.ArgumentParser("nox -s agree --")
    parser.add_argument("releases", nargs="*", help="default: the last of each minor series")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--programs", type=int, default=300)
    parser.add_argument("--store", action="store_true", help="keep the counts for docs/support.md")
    return parser.parse_args()


def last_of_each_series():
    releases = results.load().planned
    return [list(group)[-1] for _, group in groupby(releases, lambda release: numbers(release)[:2])]


def compared(release, answers, newest, programs):
    """The counts, and the programs whose patched answer differs with no reason."""
    counts, unexplained = Counter(dict.fromkeys(("compared", "stock", "patched", "with a reason"), 0)), []
    for answer, reference, program in zip(answers, newest, programs, strict=True):
        if not (answer and reference and reference["grade"] == "RIGHT" and answer["weights"] == reference["weights"]):
            continue
        differs = {side: answer[side] not in (None, reference["patched"]) for side in ("stock", "patched")}
        has_a_reason = differs["patched"] and any(reason.covers(release, program) for reason in REASONS)
        counts.update({"compared": 1, **differs, "with a reason": has_a_reason})
        if differs["patched"] and not has_a_reason:
            unexplained.append(program)
    return {name: int(count) for name, count in counts.items()}, unexplained


def main():
    arguments, environment, newest = parse(), Environment().prepare(), USUAL_RELEASES[-1]
    releases = in_order({*(arguments.releases or last_of_each_series()), newest})
    variables = {release: environment.variables(release, with_peft=True) for release in releases}

    def work(release, verb, given, name):
        command = [environment.python, "-W", "ignore", "-m", "tools.agree.worker", verb, given, FOLDER / f"{name}.json"]
        subprocess.run(command, env=variables[release], cwd=ROOT, check=True)
        return json.loads(command[-1].read_text())

    FOLDER.mkdir(exist_ok=True)
    programs = work(newest, "draw", json.dumps([arguments.seed, arguments.programs]), "programs")
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda release: work(release, "run", FOLDER / "programs.json", release), releases))
    counts, has_failed = {}, False
    for release, its_answers in zip(releases, answers, strict=True):
        counts[release], unexplained = compared(release, its_answers, answers[-1], programs)
        print(release, counts[release], *(f"\n  {json.dumps(program)}" for program in unexplained))
        has_failed |= bool(unexplained) and numbers(release) >= (4, 44)
    if arguments.store:
        RESULTS.write_text(
            json.dumps({"seed": arguments.seed, "programs": len(programs), "counts": counts}, indent=1) + "\n"
        )
    return has_failed


if __name__ == "__main__":
    sys.exit(main())

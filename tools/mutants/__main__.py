"""Tries a seeded sample of mutants. It fails if the tests notice under 90% of those that change behaviour."""

import argparse
import json
import random
import sys
from pathlib import Path

from genfix.engine.catalog import PATCHES
from tools.environments import HOME, Environment
from tools.mutants import equivalents, trials

LEAST_SHARE = 0.9


def parse_arguments():
    parser = argparse.ArgumentParser(prog="nox -s mutants --", description=__doc__)
    parser.add_argument("places", nargs="*", metavar="PATCH_OR_PATH", help="mutate only these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300, help="the size of the sample (default: 300)")
    parser.add_argument("--jobs", type=int, default=1, help="how many mutants run at a time (default: 1)")
    parser.add_argument("--again", action="store_true", help="try only the survivors of this seed's last run")
    parser.add_argument("--verbose", action="store_true", help="also print each killed mutant, with its test")
    return parser.parse_args()


def narrowed(files, places):
    chosen = set()
    for place in places:
        where = trials.folder_of(place) if place in PATCHES else Path(place).resolve()
        if not (inside := {file for file in files if file.is_relative_to(where)}):
            sys.exit(f"{place} is neither a patch nor a path with code to mutate.")
        chosen |= inside
    return sorted(chosen) if places else files


def survivors_of(mutants, environment, jobs, verbose, record):
    """A mutant that fails a test on any release is killed."""
    for release in trials.releases():
        if due := [mutant for mutant in mutants if trials.test_files(mutant.path, mutant.function, release)]:
            print(f"--- transformers {release}: {len(due)} mutants", flush=True)
            for mutant, killer in zip(due, trials.killers(due, release, environment, jobs), strict=True):
                if killer:
                    mutants = [other for other in mutants if other is not mutant]
                if killer and verbose:
                    print(f"{mutant}\nkilled by {killer}\n", flush=True)
            record.write_text(json.dumps([repr(mutant.key) for mutant in mutants]))
    return mutants


def main():
    arguments, environment = parse_arguments(), Environment().prepare()
    sys.path.append(str(environment.mutation_tools()))
    from tools.mutants import population  # It imports cosmic-ray, which is there only now.

    everyone = [m for file in narrowed(population.files(), arguments.places) for m in population.mutants_of(file)]
    sample = random.Random(arguments.seed).sample(everyone, min(arguments.count, len(everyone)))
    record = HOME / f"mutants-{arguments.seed}.json"
    if arguments.again:
        left = json.loads(record.read_text())
        sample = list({repr(m.key): m for m in everyone if repr(m.key) in left}.values())
    excused = equivalents.reasons()
    changing = sorted((m for m in sample if m.key not in excused), key=lambda mutant: (mutant.path, mutant.line))
    survivors = survivors_of(changing, environment, arguments.jobs, arguments.verbose, record)

    print("--- survivors", *(f"{mutant}\n" for mutant in survivors), sep="\n")
    killed = len(changing) - len(survivors)
    share = killed / len(changing) if changing else 1
    print(
        f"Seed {arguments.seed}, {len(sample)} of {len(everyone)} mutants: {killed} killed, {len(survivors)} survived, "
        f"{len(sample) - len(changing)} listed as equivalent. {share:.1%} of those not listed were killed."
    )
    return share < LEAST_SHARE


if __name__ == "__main__":
    sys.exit(main())

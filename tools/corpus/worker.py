"""On the imported release: draws programs, and keeps each that is the first to tell some mutant from the original."""

import functools
import json
import random
import sys
import time
from collections import Counter
from pathlib import Path

from tools.corpus import entries
from tools.corpus.decisions import Decisions
from tools.environments import ROOT, Environment

sys.path.append(str(Environment().mutation_tools()))
from tools.mutants import equivalents, population

DECISIONS = Decisions(population.files())  # All that follows imports genfix.

import transformers  # noqa: E402

import genfix  # noqa: E402
from tools.corpus import pool, telling  # noqa: E402
from tools.corpus.recording import calls_to_keep  # noqa: E402
from tools.search.models import toys  # noqa: E402
from tools.search.trial import Trial  # noqa: E402
from tools.search.worker import prepare  # noqa: E402

RELEASE = transformers.__version__
# Nearly any test that reaches a condition notices its negation.
_LEFT_TO_OTHER_TESTS = ("AddNot", "Delete_Not", "Is_IsNot", "IsNot_Is", "Eq_NotEq", "NotEq_Eq", "SwapMembership")


def entry_for(run):
    """None where the program is not fit to keep, or does not do the same each time."""
    if pool.fingerprints(run.program) != run.outcomes:
        return None
    genfix.revert()
    try:
        trial = Trial(run.program)
        if trial.harm() and (found := trial.finding()).harm:
            print(f"HARM on {RELEASE}. {trial.blame(found)}: {found.harm.value}\n{found.details}\n{run.program}\n")
        return (calls := calls_to_keep(trial)) and (run.program, calls)
    finally:
        genfix.apply()


def main(seed, minutes, ledger):
    """The workers share `ledger`, a line for each try, so that none tries a mutant that another has killed."""
    prepare()
    toys._built = functools.cache(toys._built.__wrapped__)  # A fork would build a model again, and then lose it.
    chance, end, kept = random.Random(f"{seed} {RELEASE}"), time.monotonic() + 60 * minutes, entries.load(RELEASE)
    genfix.apply()
    telling_runs = [pool.run(program, DECISIONS) for program, _ in kept]
    others = sorted(pool.drawn_runs(DECISIONS, chance, 20 * minutes), key=lambda run: run.seconds)
    functions, excused = telling.functions_by_file(), equivalents.reasons()
    mutants = [mutant for path in population.files() for mutant in population.mutants_of(path)]
    mutants = [one for one in mutants if not type(one.operator).__name__.endswith(_LEFT_TO_OTHER_TESTS)]
    tries, killed, counts = Counter(), set(), Counter(programs=len(others))

    def name_of(mutant):
        return f"{mutant.path.relative_to(ROOT)} {type(mutant.operator).__name__} {mutant.occurrence}"

    def read_the_ledger():
        for name, is_killed in map(json.loads, record.readlines()):
            tries[name] += 1
            killed.update([name] * is_killed)

    with ledger.open() as record, ledger.open("a", buffering=1) as appending:
        read_the_ledger()
        for mutant in sorted(chance.sample(mutants, len(mutants)), key=lambda mutant: tries[name_of(mutant)]):
            read_the_ledger()
            if time.monotonic() > end:
                break
            runs = name_of(mutant) not in killed and telling.candidates(mutant, telling_runs + others, DECISIONS)
            if not runs or mutant.key in excused:
                continue
            run = telling.first_that_tells(mutant, runs, functions)
            if run and not any(run is other for other in telling_runs):
                others = [other for other in others if other is not run]
                if entry := entry_for(run):
                    entries.save(RELEASE, kept := [*kept, entry])
                    telling_runs.append(run)
                else:
                    run = None
            counts.update(tried=1, killed=bool(run))
            appending.write(json.dumps([name_of(mutant), bool(run)]) + "\n")
    print(
        f"{RELEASE}: {counts['programs']} programs took paths of their own, and told {counts['killed']} of "
        f"{counts['tried']} mutants. The corpus has {len(kept)}."
    )


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3]))

"""On the imported release: notes anew what the kept programs do. It exits with 1 if one is no longer fit to keep."""

import sys

import transformers

from tools.corpus import entries
from tools.search.trial import Trial
from tools.search.worker import prepare


def calls_to_keep(trial):
    """None if the program shows harm, or if genfix is wrong there in a way of its own."""
    calls = trial.calls()
    return None if trial.harm() or any(call["ends"] in ("wrong", "unlike the plain loop") for call in calls) else calls


def main(release):
    prepare()
    recorded, unfit = [], []
    for line, (program, before) in enumerate(entries.load(release), start=1):
        calls = calls_to_keep(Trial(program))
        recorded.append((program, calls or before))
        unfit += [] if calls else [line]
    entries.save(release, recorded)
    return f"{release}: genfix is now wrong in the programs of lines {unfit}." if unfit else None


if __name__ == "__main__":
    sys.exit(main(transformers.__version__))

"""Searches on the installed release, in rounds of Hypothesis, and writes what it found as JSON."""

import contextlib
import gc
import itertools
import json
import pprint
import random
import resource
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tools.search.models.architectures import ARCHITECTURES
from tools.search.outcomes import NotRunnable
from tools.search.trial import KINDS, Trial

_SHARES = {"generate": 23, "pipeline": 13, "speech": 3, "audio": 1}  # A transcript takes the longest.
_SELECTIONS = ["all"] * 12 + ["one", "one", "its subject", "those without a hit"]
_ROUND, _ARCHITECTURES_IN_A_ROUND = 100, 8


class Found(Exception):
    pass


class Over(BaseException):
    """Hypothesis lets it through."""


class Search:
    def __init__(self, job):
        self._job = job
        self._settings = {name: job[name] for name in ("patches", "commit", "against") if job[name]}
        self._end = time.monotonic() + job["seconds"]
        self._judged = {}  # By the program's text, what harm it shows. Hypothesis draws some programs again.
        self._shrinking, self._shrinking_ends = None, 0
        self.counts, self.triggers, self.silent, self.companions = Counter(), Counter(), {}, Counter()
        self.harms, self.models = {}, set()

    def run(self):
        chance = random.Random(f"{self._job['seed']} {transformers.__version__}")
        architectures = itertools.cycle(chance.sample(ARCHITECTURES, len(ARCHITECTURES)))
        kinds = [kind for kind in self._job["kinds"] or _SHARES for _ in range(_SHARES[kind])]
        while not self._is_over():
            gc.collect()
            gc.freeze()  # Or each collection would walk through all the models that have been imported.
            chosen = list(itertools.islice(architectures, _ARCHITECTURES_IN_A_ROUND))
            self._round(kinds, chosen, chance.getrandbits(64))

    def _is_over(self):
        return time.monotonic() > self._end or self.counts["programs"] >= self._job["programs"]

    def _round(self, kinds, architectures, round_seed):
        @seed(round_seed)
        @settings(
            max_examples=_ROUND,
            database=None,
            deadline=None,
            phases=[Phase.generate, Phase.shrink],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.randoms())
        def harmless(choices):
            program = _drawn(choices.choice, kinds, architectures)
            if self._is_over() and not self._shrinking and repr(program) not in self._judged:
                raise Over
            if (harm := self._harm_of(program)) and harm == self._shrinking:
                raise Found

        with contextlib.suppress(Found, Over):
            harmless()
        self._shrinking = None

    def _harm_of(self, program):
        key = repr(program)
        is_late = self._shrinking and time.monotonic() > self._shrinking_ends
        if key not in self._judged and not is_late:
            try:
                self._judged[key] = self._try(program)
            except NotRunnable:
                self._judged[key] = None
            except Exception:
                print(f"the search itself failed on {program!r}", file=sys.stderr)
                raise
        return self._judged.get(key)

    def _try(self, program):
        trial = Trial(program, **self._settings)
        found = trial.finding()
        if not self._shrinking:
            self._count(program, found)
        if not found.harm:
            return None
        harm = f"{trial.blame(found)}: {found.harm.value}"
        if harm not in self.harms and not self._shrinking:
            self._shrinking, self._shrinking_ends = harm, time.monotonic() + self._job["shrink"]
        if harm == self._shrinking:
            self.harms.setdefault(harm, {"count": 1}).update(script=self._script(program), details=found.details)
        elif harm in self.harms and not self._shrinking:
            self.harms[harm]["count"] += 1
            self.harms[harm].setdefault("more", []).append([program, found.details])
        return harm

    def _count(self, program, found):
        self.counts.update(programs=1, completed=found.stock_completed, triggered=bool(found.hits))
        self.counts.update(silent=found.is_wrong_on_both_sides)
        self.triggers.update(found.hits)
        if found.stock_completed:
            self.models.add(program["model"])
        if found.is_wrong_on_both_sides:
            self.silent.setdefault(program["model"], []).append(program)
        if found.lacks_a_companion:
            self.companions[found.lacks_a_companion] += 1

    def _script(self, program):
        settings = "".join(f", {name}={value!r}" for name, value in self._settings.items())
        text = pprint.pformat(program, width=110, compact=True, sort_dicts=False)
        return f"from tools.search.trial import repeat\n\nprogram = {text}\nrepeat(program{settings})\n"


def _drawn(draw, kinds, architectures):
    """Plain choices take a tenth of the time of nested strategies, and Hypothesis makes no near copies of them."""
    kind = draw(kinds)
    program = KINDS[kind].drawn(draw, architectures)
    return {"kind": kind, **program, "selection": (draw(_SELECTIONS), draw([0, 1, 2]))}


def prepare():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # A size that was not shrunk can ask for more than the machine has. This makes it an error.
    resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, resource.getrlimit(resource.RLIMIT_DATA)[1]))


if __name__ == "__main__":
    prepare()
    search = Search(json.loads(sys.argv[1]))
    search.run()
    report = {name: getattr(search, name) for name in ("counts", "triggers", "silent", "companions", "harms")}
    Path(sys.argv[2]).write_text(json.dumps({**report, "models": sorted(search.models)}))

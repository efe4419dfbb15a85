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
from functools import cache, partial
from pathlib import Path

import torch
import transformers
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from tools.search.models.architectures import ARCHITECTURES
from tools.search.models.media_architectures import SHRUNK, is_runnable
from tools.search.models.toys import toy
from tools.search.outcomes import NotRunnable
from tools.search.programs.generation.drawing import MODELS, drawn_on, neighbours, widened
from tools.search.trial import KINDS, Trial, run_together

_SHARES = {"generate": 25, "pipeline": 12, "speech": 2, "audio": 1, "batching": 1}  # The slow kinds are rare.
_SELECTIONS = ["all"] * 12 + ["one", "one", "its subject", "those without a hit"]
_ROUND, _ARCHITECTURES_IN_A_ROUND, _MODELS_IN_A_ROUND_OF_THEIR_OWN = 60, 4, 4


class Found(Exception):
    pass


class Search:
    def __init__(self, job):
        self._job = job
        self._settings = {name: job[name] for name in ("patches", "commit", "against") if job[name]}
        self._end = time.monotonic() + job["seconds"]
        self._judged = {}  # By the program's text, what harm it shows. Hypothesis draws some programs again.
        self._details = {}
        self.counts, self.triggers, self.silent, self.companions = Counter(), Counter(), {}, Counter()
        self.harms, self.models = {}, set()

    def rounds(self):
        chance = random.Random(f"{self._job['seed']} {transformers.__version__}")
        architectures = itertools.cycle(chance.sample(ARCHITECTURES, len(ARCHITECTURES)))
        with_media = itertools.cycle(chance.sample(list(SHRUNK), len(SHRUNK)))
        kinds = [kind for kind in self._job["kinds"] or _SHARES for _ in range(_SHARES[kind])]
        while not self._is_over():
            chosen = list(itertools.islice(architectures, _ARCHITECTURES_IN_A_ROUND))
            chosen += filter(is_runnable, itertools.islice(with_media, _ARCHITECTURES_IN_A_ROUND))
            self._round(partial(_of_any_kind, kinds, chosen), chance.getrandbits(64))
            yield

    def on_models(self, words):
        """In place of the rounds: calls of generate() on each model that has one of these words in its name."""
        chance = random.Random(f"{self._job['seed']} {transformers.__version__}")
        names = [name for name in MODELS if any(word in name for word in words)]
        runnable = filter(_can_be_built, itertools.cycle(chance.sample(names, len(names))))
        while any(map(_can_be_built, names)) and not self._is_over():
            chosen = list(itertools.islice(runnable, _MODELS_IN_A_ROUND_OF_THEIR_OWN))
            self._round(partial(_on_one_of, chosen), chance.getrandbits(64))
            yield

    def near(self, report):
        """In place of the rounds: the neighbours of the programs that an earlier search found wrong on both sides."""
        for program in itertools.chain(*report["silent"].values()):
            if program["kind"] == "generate" and time.monotonic() < self._end:
                fresh = {repr(one): one for one in neighbours(program) if repr(one) not in self._judged}
                for key, trial in run_together(fresh.values(), **self._settings).items():
                    self._judge(fresh[key], trial, counts=True)
                    if harm := self._judged[key]:
                        self.harms[harm].update(script=self._script(fresh[key]), details=self._details[key])
            yield

    def _is_over(self):
        return time.monotonic() > self._end or self.counts["programs"] >= self._job["programs"]

    def _round(self, drawn_by, round_seed):
        gc.collect()
        gc.freeze()  # Or each collection would walk through all the models that have been imported.

        def for_each_program(test):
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
            def run(choices):
                # Plain choices take a tenth of the time of nested strategies, and Hypothesis makes no near copies.
                draw = choices.choice
                program = widened(draw, drawn_by(draw))
                test({**program, "selection": (draw(_SELECTIONS), draw([0, 1, 2]))})

            run()

        def fail_on_the_harm(program):
            if repr(program) not in self._judged and time.monotonic() < shrinking_ends:
                self._judge(program, counts=False)
            if self._judged.get(repr(program)) == harm:
                self.harms[harm].update(script=self._script(program), details=self._details[repr(program)])
                raise Found

        drawn, known = [], set(self.harms)
        for_each_program(drawn.append)
        fresh = {repr(program): program for program in drawn if repr(program) not in self._judged}
        trials = run_together(fresh.values(), **self._settings)
        for key, trial in trials.items():
            self._judge(fresh[key], trial, counts=True)
        # The same seed draws the same programs again, and Hypothesis then shrinks the first that shows the harm.
        for harm in self.harms.keys() - known:  # noqa: B007
            shrinking_ends = time.monotonic() + self._job["shrink"]
            with contextlib.suppress(Found):
                for_each_program(fail_on_the_harm)

    def _judge(self, program, trial=None, *, counts):
        key = repr(program)
        self._judged[key] = None
        with contextlib.suppress(NotRunnable):
            trial = trial or Trial(program, **self._settings)
            found = trial.finding()
            if counts:
                self._count(program, found)
            if found.harm:
                self._judged[key] = harm = f"{trial.blame(found)}: {found.harm.value}"
                self._details[key] = found.details
                if counts:
                    self.harms.setdefault(harm, {"programs": []})["programs"].append([program, found.details])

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


def _of_any_kind(kinds, architectures, draw):
    kind = draw(kinds)
    return {"kind": kind, **KINDS[kind].drawn(draw, architectures)}


def _on_one_of(models, draw):
    return {"kind": "generate", **drawn_on(draw, draw(models))}


@cache
def _can_be_built(name):
    with contextlib.suppress(NotRunnable):
        return (name not in SHRUNK or is_runnable(name)) and toy(name) is not None
    return False


def prepare():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    # A size that was not shrunk can ask for more than the machine has. This makes it an error.
    resource.setrlimit(resource.RLIMIT_DATA, (6 << 30, resource.getrlimit(resource.RLIMIT_DATA)[1]))


if __name__ == "__main__":
    prepare()
    job = json.loads(sys.argv[1])
    search = Search(job)
    rounds = search.on_models(job["models"]) if job.get("models") else search.rounds()
    if job.get("near"):
        rounds = search.near(json.loads(Path(job["near"]).read_text()))
    for _ in itertools.chain([None], rounds):  # A search that is stopped leaves what it has found.
        report = {name: getattr(search, name) for name in ("counts", "triggers", "silent", "companions", "harms")}
        Path(sys.argv[2]).write_text(json.dumps({**report, "models": sorted(search.models)}))

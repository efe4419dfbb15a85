"""Draws many programs, half of them close to one that took the fixes along a new path, and runs each patched."""

import json
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from tools.search.models.architectures import ARCHITECTURES
from tools.search.models.media_architectures import SHRUNK, is_runnable
from tools.search.outcomes import NotRunnable
from tools.search.programs.generation.drawing import widened
from tools.search.trial import KINDS, run_as_switched

# Continuous batching is left out, as what it does depends on when its thread sees each request.
_KINDS = ["generate"] * 25 + ["pipeline"] * 10 + ["speech"] * 2 + ["audio"]
_ARCHITECTURES = 12  # Of each sort. All the models must stay built.
_MOST_SECONDS = 1
# These overrides act on what they have seen stock do.
_NEED_STOCK = ("names its parameters", "calls twice")


@dataclass
class Run:
    program: dict
    trace: int
    outcomes: list  # Their fingerprints.
    seconds: float


class _Choices:
    """A `draw` that repeats the given choices. They are kept by their place in the code, so one changes alone."""

    def __init__(self, chance, given):
        self._chance, self._given, self._times = chance, given, Counter()
        self.made = {}

    def __call__(self, values):
        caller = sys._getframe(1)
        self._times[caller.f_code, caller.f_lasti] += 1
        key = (caller.f_code, caller.f_lasti, self._times[caller.f_code, caller.f_lasti])
        self.made[key] = self._given.get(key, self._chance.random())
        return values[int(self.made[key] * len(values))]


def fingerprints(program):
    return [outcome.fingerprint() for outcome in run_as_switched(program)]


def run(program, decisions):
    start = time.monotonic()
    decisions.take_trace()
    outcomes = fingerprints(program)
    return Run(program, decisions.take_trace(), outcomes, time.monotonic() - start)


def drawn_runs(decisions, chance, seconds):
    end, parents, known, traces = time.monotonic() + seconds, [], 0, set()
    architectures = chance.sample(ARCHITECTURES, _ARCHITECTURES)
    architectures += filter(is_runnable, chance.sample(list(SHRUNK), min(_ARCHITECTURES, len(SHRUNK))))
    while time.monotonic() < end:
        # The later a path was found, the rarer it is.
        given = dict(parents[int(len(parents) * chance.random() ** 0.5)]) if parents and chance.random() < 0.6 else {}
        for key in chance.sample(list(given)[1:], max(min(chance.randint(1, 5), len(given) - 1), 0)):
            del given[key]
        draw = _Choices(chance, given)
        kind = draw(_KINDS)
        program = {"kind": kind, **KINDS[kind].drawn(draw, architectures), "selection": ("all", 0)}
        program = json.loads(json.dumps(widened(draw, program)))
        if (program["override"] or [None])[0] in _NEED_STOCK:
            program["override"] = None
        with suppress(NotRunnable):
            if repr(program) in traces:
                continue
            traces.add(repr(program))
            one = run(program, decisions)
            if one.trace & ~known:
                known |= one.trace
                parents.append(draw.made)
            if one.trace not in traces and one.seconds < _MOST_SECONDS:
                traces.add(one.trace)
                yield one

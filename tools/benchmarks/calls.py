"""Times whole calls, and also their part outside the model, where all of genfix's cost lies.

The model's own time varies by more than that cost, so the second figure is far steadier than the first.
"""

import time
from typing import NamedTuple

import genfix
from tools.benchmarks.pairs import pairs, row, seconds_for


class Timing(NamedTuple):
    total: float
    outside: float
    forward_passes: int


def timed(model, work):
    starts, ends = [], []
    with (
        model.register_forward_pre_hook(lambda *_: starts.append(time.perf_counter())),
        model.register_forward_hook(lambda *_: ends.append(time.perf_counter())),
    ):
        total = seconds_for(work)
    return Timing(total, total - (sum(ends) - sum(starts)), len(ends))


def call_rows(name, model, work, seconds, target=None, *, warm_up=False):
    """Prints both figures, and returns whether either misses the target."""

    def measure(selection):
        with genfix.patched(only=selection):
            if warm_up:
                work()
            return timed(model, work)

    found = pairs(lambda: measure([]), lambda: measure(None), seconds)
    assert all(stock.forward_passes == patched.forward_passes for stock, patched in found)
    missed = row(name, [patched.total / stock.total for stock, patched in found], target)
    held_equal = [1 + (patched.outside - stock.outside) / stock.total for stock, patched in found]
    # A wrapper always costs something, so a target of 1 can hold for the whole call alone.
    return missed | row("  with the model's time held equal", held_equal, None if target == 1 else target)

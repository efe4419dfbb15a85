"""Times whole calls, and also their part outside the model, where all of genfix's cost lies.

The model's own time varies by more than that cost, so the second figure is far steadier than the first.
"""

import time
from typing import NamedTuple

import genfix
from tools.benchmarks.pairs import pairs, row


class Timing(NamedTuple):
    total: float
    outside: float
    forward_passes: int


def timed(model, work, whole_clock, pass_clock):
    starts, ends = [], []
    with (
        model.register_forward_pre_hook(lambda *_: starts.append(pass_clock())),
        model.register_forward_hook(lambda *_: ends.append(pass_clock())),
    ):
        start = whole_clock()
        work()
        total = whole_clock() - start
    return Timing(total, total - (sum(ends) - sum(starts)), len(ends))


def call_rows(name, model, work, seconds, target=None, *, warm_up=False, is_threaded=False):
    """Prints both figures, and returns whether the steadier one fails to meet the target.

    A threaded call is timed by the processor's time in all threads, and its passes by that in their own.
    """
    clocks = (time.process_time, time.thread_time) if is_threaded else (time.perf_counter, time.perf_counter)

    def measure(selection):
        with genfix.patched(only=selection):
            if warm_up:
                work()
            return timed(model, work, *clocks)

    found = pairs(lambda: measure([]), lambda: measure(None), seconds)
    # How many passes continuous batching takes depends on when its thread sees each request.
    assert is_threaded or all(stock.forward_passes == patched.forward_passes for stock, patched in found)
    # A wrapper always costs something, so a target of 1 can hold for the whole call alone.
    for_the_whole, for_the_rest = (target, None) if target == 1 else (None, target)
    missed = row(name, [patched.total / stock.total for stock, patched in found], for_the_whole)
    held_equal = [1 + (patched.outside - stock.outside) / stock.total for stock, patched in found]
    return missed | row("  with the model's time held equal", held_equal, for_the_rest)

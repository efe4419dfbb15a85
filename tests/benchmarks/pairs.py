"""Alternating pairs, medians and quartiles."""

import gc
import statistics
import time
from itertools import count

import genfix

MIN_PAIRS = 6


def ratios(measure_stock, measure_patched, seconds):
    """Patched over stock, pair by pair, for about `seconds`. The order flips, so that drift cancels."""
    measure_stock(), measure_patched()
    deadline, found = time.monotonic() + seconds, []
    for pair in count():
        if pair % 2:
            patched, stock = measure_patched(), measure_stock()
        else:
            stock, patched = measure_stock(), measure_patched()
        found.append(patched / stock)
        if pair % 2 and pair + 1 >= MIN_PAIRS and time.monotonic() > deadline:
            return found
    return found


def seconds_for(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def in_process(prepare, seconds, *, warm_up=True, repeats=1, only=None):
    """Times the work that `prepare` returns, with genfix off and on. Switching is not timed."""

    def measure(selection):
        with genfix.patched(only=selection):
            work = prepare()
            if warm_up:  # Switching changes classes, which empties the interpreter's caches.
                work()
            return min(seconds_for(work) for _ in range(repeats))

    gc.collect()
    gc.freeze()  # A full collection over torch's and transformers' objects would swamp a short pair.
    return ratios(lambda: measure([]), lambda: measure(only), seconds)


def row(name, values, target=None):
    """Prints the median, and returns whether it misses the target."""
    low, median, high = statistics.quantiles(values, n=4)
    missed = target is not None and median > target
    print(
        f"| {name} | {median:.3f} ({low:.3f} to {high:.3f}) | {len(values)} pairs | {verdict(target, missed)} |",
        flush=True,
    )
    return missed


def verdict(target, missed):
    return "" if target is None else f"at most {target:.4g}{': MISSED' if missed else ''}"

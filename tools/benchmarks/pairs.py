"""Alternating pairs, and their medians."""

import gc
import os
import statistics
import time
from functools import partial

MIN_PAIRS = 6
# `--quick` sets it. The intervals are then wider, and more verdicts unclear.
SHARE_OF_TIME = float(os.environ.get("BENCHMARK_SHARE_OF_TIME", "1"))


def pairs(measure_stock, measure_patched, seconds):
    """(stock, patched) for about `seconds`. The order flips, so that drift cancels."""
    gc.collect()
    gc.freeze()  # A full collection over torch's and transformers' objects would swamp a short pair.
    measure_stock(), measure_patched()
    deadline, found = time.monotonic() + seconds * SHARE_OF_TIME, []
    while len(found) < MIN_PAIRS or time.monotonic() < deadline:
        found.append((measure_stock(), measure_patched()))
        found.append((measure_patched(), measure_stock())[::-1])
    return found


def ratios(measure_stock, measure_patched, seconds):
    return [patched / stock for stock, patched in pairs(measure_stock, measure_patched, seconds)]


def time_ratios(base, work, seconds):
    return ratios(partial(seconds_for, base), partial(seconds_for, work), seconds)


def seconds_for(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(name, values, target=None):
    """Prints the median with its 95% interval, and returns whether a target is not shown to be met."""
    low, median, high = statistics.quantiles(values, n=4)
    margin = 1.58 * (high - low) / len(values) ** 0.5  # a box plot's notch
    print(
        f"| {name} | {median:.3f} ± {margin:.3f} | {len(values)} pairs | {verdict(target, median, margin)} |",
        flush=True,
    )
    return target is not None and median + margin > target


def verdict(target, value, margin=0):
    if target is None:
        return ""
    word = "met" if value + margin <= target else "MISSED" if value - margin > target else "UNCLEAR"
    return f"at most {target:.4g}: {word}"

"""Single processors at the size of a large model's vocabulary."""

import sys
from functools import partial

import genfix
from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, row, seconds_for


def measure(step, length, rows=steps.ROWS):
    """Each side keeps its own `__call__`, so that no switching comes between the calls to disturb the CPU's cache."""
    timers = []
    for switch in (genfix.revert, genfix.apply):
        switch()
        work = step(rows, length, steps.VOCABULARY)
        timers.append(partial(seconds_for, partial(type(work.func).__call__, work.func, *work.args)))
    return ratios(*timers, 6)


missed = [
    row("length decay", measure(steps.length_decay, 128), 0.60),
    row("length decay, one row", measure(steps.length_decay, 128, rows=1)),
    row("encoder penalty, sources of 32 tokens", measure(steps.encoder_penalty, 32), 1.05),
    row("encoder penalty, sources of 128 tokens", measure(steps.encoder_penalty, 128), 1.05),
    row("n-gram ban, 2,048 tokens", measure(steps.ngram_ban, 2048), 1.00),
    row("renormalisation", measure(steps.normalization, 128)),
]
sys.exit(any(missed))

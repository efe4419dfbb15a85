"""Where renormalisation's extra time goes: stock's call, and then one of the patch's three passes.

What a pass costs depends on the CPU, so the patch is held to those passes and not to a multiple of stock.
"""

import math
import sys
from functools import partial

import torch

import genfix
from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, row, seconds_for

step = steps.normalization(steps.ROWS, 128, steps.VOCABULARY)
stock = partial(type(step.func).__call__, step.func, *step.args)
scores, shift = step.args[1], torch.zeros(steps.ROWS, 1)


def over(base, work):
    return ratios(partial(seconds_for, base), partial(seconds_for, work), 3)


def three_passes():
    normalized = stock()
    scores.amax(dim=-1)
    return normalized.nan_to_num_(-math.inf, math.inf, -math.inf).add_(shift)


row("finding the masked rows", over(stock, lambda: (stock(), scores.amax(dim=-1))))
row("replacing NaN", over(stock, lambda: stock().nan_to_num_(-math.inf, math.inf, -math.inf)))
row("putting the mask back", over(stock, lambda: stock().add_(shift)))
genfix.apply(strict=True)
sys.exit(row("the patch, over stock and those three passes", over(three_passes, step), 1.05))

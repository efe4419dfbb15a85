"""Where renormalisation's extra time goes: stock's call, and then one of the patch's three passes.

What a pass costs depends on the CPU, so the patch is held to those passes and not to a multiple of stock.
"""

import math
import sys

import torch

import genfix
from tools.benchmarks import steps
from tools.benchmarks.pairs import row, time_ratios

SECONDS = 3
step = steps.normalization(steps.ROWS, 128, steps.VOCABULARY)
stock = steps.pinned(step)
scores, shift = step.args[1], torch.zeros(steps.ROWS, 1)


def three_passes():
    normalized = stock()
    scores.amax(dim=-1)
    return normalized.nan_to_num_(-math.inf, math.inf, -math.inf).add_(shift)


row("finding the masked rows", time_ratios(stock, lambda: (stock(), scores.amax(dim=-1)), SECONDS))
row("replacing NaN", time_ratios(stock, lambda: stock().nan_to_num_(-math.inf, math.inf, -math.inf), SECONDS))
row("putting the mask back", time_ratios(stock, lambda: stock().add_(shift), SECONDS))
genfix.apply(strict=True)
sys.exit(row("the patch, over stock and those three passes", time_ratios(three_passes, step, SECONDS), 1.05))

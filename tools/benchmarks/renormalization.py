"""Where renormalisation's extra time goes: stock's call, and then one of the patch's three passes."""

import math
from functools import partial

import torch

from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, row, seconds_for

stock = steps.normalization(steps.ROWS, 128, steps.VOCABULARY)
scores, shift = stock.args[1], torch.zeros(steps.ROWS, 1)

for name, work in (
    ("finding the masked rows", lambda: (stock(), scores.amax(dim=-1))),
    ("replacing NaN", lambda: stock().nan_to_num_(-math.inf, math.inf, -math.inf)),
    ("putting the mask back", lambda: stock().add_(shift)),
):
    row(name, ratios(partial(seconds_for, stock), partial(seconds_for, work), 3))

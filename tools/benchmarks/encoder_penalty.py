"""Where the encoder penalty's extra time goes. Each row adds one part to the row above."""

from functools import partial

import genfix
from tools.benchmarks import steps
from tools.benchmarks.pairs import ratios, row, seconds_for

BEAMS = 4

step = steps.encoder_penalty(steps.ROWS, 32, steps.VOCABULARY, beams=BEAMS)
processor, sources = step.func, step.func.encoder_input_ids
expanded = type(processor)(1.3, sources.repeat_interleave(BEAMS, dim=0))
stock = type(processor).__call__
genfix.apply()


def expand_and_penalize():
    expanded.encoder_input_ids = sources.repeat_interleave(BEAMS, dim=0)
    stock(expanded, *step.args)


for name, work in (
    ("stock itself", partial(stock, processor, *step.args)),
    ("penalising every row", partial(stock, expanded, *step.args)),
    ("expanding the sources", expand_and_penalize),
    ("the wrapper's Python", step),
):
    row(name, ratios(partial(seconds_for, partial(stock, processor, *step.args)), partial(seconds_for, work), 6))

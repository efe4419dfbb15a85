"""The batch on which stock goes on with "7 days per week"."""

import sys
from functools import partial

from tests.benchmarks.pairs import in_process, row
from tests.real_models.published import DRAGON, FLAN, WEEK, generate

work = partial(generate, FLAN, [WEEK, DRAGON], num_beams=2, max_new_tokens=30)
sys.exit(row("flan-t5-small beam batch", in_process(lambda: work, 90, warm_up=False), 1.00))
